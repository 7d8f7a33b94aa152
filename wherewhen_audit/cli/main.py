"""The command line."""

import os
import signal
import sys
from importlib import metadata
from typing import Annotated, Any, NoReturn

import typer
from pydantic import ValidationError
from rich.text import Text
from typer.core import TyperGroup

from wherewhen_audit.cli.check import check
from wherewhen_audit.cli.compare import compare
from wherewhen_audit.cli.console import err, out
from wherewhen_audit.cli.demo import demo
from wherewhen_audit.cli.evaluate import evaluate
from wherewhen_audit.cli.explain import explain
from wherewhen_audit.cli.export import export
from wherewhen_audit.cli.repair import challenge, segment, weights
from wherewhen_audit.cli.report import report
from wherewhen_audit.cli.run import run
from wherewhen_audit.cli.scan import scan, split
from wherewhen_audit.cli.show import show
from wherewhen_audit.cli.sql import sql
from wherewhen_audit.cli.status import status
from wherewhen_audit.cli.streams import take_streams
from wherewhen_audit.cli.why import why
from wherewhen_audit.errors import AuditError, ExitCode, Interrupted, Terminated, refuse_secrets


class _Commands(TyperGroup):
    """Ends a command that fails for a reason the user can act on with a message instead of a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            for word in ctx.args:
                refuse_secrets(word)
            return super().invoke(ctx)
        except (AuditError, Interrupted, Terminated) as error:
            _fail(str(error), error.exit_code)
        except ValidationError as error:
            first = error.errors()[0]
            where = " ".join([error.title, ".".join(map(str, first["loc"]))]).strip()
            _fail(f"Invalid {where}: {first['msg']}.", ExitCode.BAD_INPUT)
        except MemoryError:
            _fail("Out of memory. Ask for more, or give fewer clips or columns.", ExitCode.RUN_STOPPED)
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), ExitCode.BAD_INPUT)


def _fail(message: str, exit_code: ExitCode) -> NoReturn:
    err.print(Text.assemble(("Error: ", "bold red"), message), soft_wrap=True)
    raise typer.Exit(int(exit_code))


def _print_version(wanted: bool) -> None:
    if wanted:
        out.print(f"wherewhen-audit {metadata.version('wherewhen-audit')}")
        raise typer.Exit


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find the classes that a video action classifier recognises by appearance instead of motion."""


for _command in (
    demo,
    run,
    scan,
    split,
    check,
    status,
    sql,
    export,
    report,
    show,
    why,
    explain,
    compare,
    evaluate,
    segment,
    challenge,
    weights,
):
    app.command()(_command)


def main() -> None:
    if "MPLBACKEND" in os.environ:  # a notebook's may be unknown here, and we draw only into files
        os.environ["MPLBACKEND"] = "agg"
    output, stdout, received = take_streams(), sys.stdout, list[int]()

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt  # unlike the signal's own ending, this removes drafts on its way out

    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # Windows has no SIGHUP
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    code: Any = 0
    try:
        app(prog_name="wherewhen-audit")
    except SystemExit as ending:
        code = ending.code
    except BaseException:
        if not received:  # DuckDB turns an interruption into an error of its own
            raise
    finally:
        stdout.flush()
        sys.stdout = sys.stderr  # for whatever a user's model prints at exit
    if output.error and not output.was_closed_by_reader:
        err.print(f"Error: The output is cut short: {output.error.strerror}.", soft_wrap=True)
    cut_short = ExitCode.PIPE_CLOSED if output.was_closed_by_reader else ExitCode.RUN_STOPPED if output.error else 0
    sys.exit(128 + received[0] if received else code or int(cut_short))
