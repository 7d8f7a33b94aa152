"""`report`: the HTML report of a stored run, and the ending that `run` and `demo` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wherewhen_audit.cli import console
from wherewhen_audit.cli.verdict_options import ExcuseOption, RunArgument, ThresholdOption, open_with_options
from wherewhen_audit.errors import AuditError, ExitCode, RunStoppedError
from wherewhen_audit.text import printable

if TYPE_CHECKING:
    from wherewhen_audit.queries.run import Run
    from wherewhen_audit.reports.html.document import Report

MovedRootOption = Annotated[
    str | None,
    typer.Option("--root", metavar="DIR", help="Where the videos are now, if they have moved since the run."),
]


def report(
    run: RunArgument,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Default: report.html in the run.")] = None,
    examples: Annotated[
        int, typer.Option(metavar="N", min=0, help="Show example clips for the N classes that matter most.")
    ] = 20,
    examples_for: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Show them for this class, or HEAD:CLASS, instead. May be repeated."),
    ] = None,
    root: MovedRootOption = None,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
    fail_on_shortcuts: Annotated[
        bool,
        typer.Option(
            "--fail-on-shortcuts",
            help="Exit with 1 if a shortcut is suspected, or 3 if clips are still to be screened.",
        ),
    ] = False,
) -> None:
    """Write a run's report as one HTML file. Needs no model."""
    from wherewhen_audit.reports.html.document import build_report

    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise AuditError(f"The report is an HTML file, and {out} is not. Give --out a name that ends in .html.")
    opened = open_with_options(run, threshold, excuse)
    built = build_report(opened, examples=examples, examples_for=examples_for or [], root=root)
    _deliver(built, opened, out)
    if fail_on_shortcuts:
        _gate(built)


def finish(location: str) -> None:
    """Print the run's summary, write its report into it, and print the report's path."""
    from wherewhen_audit.cli.summary import print_summary
    from wherewhen_audit.queries.run import open_run
    from wherewhen_audit.reports.html.document import build_report

    run = open_run(location)
    print_summary(run)
    _deliver(build_report(run), run, None)


def _deliver(built: "Report", run: "Run", out: Path | None) -> None:
    from wherewhen_audit.reports.html.document import save_report

    location = save_report(built, run, out)
    if missing := built.missing_pictures:
        console.err.print(
            f"Pictures are missing for {len(missing)} of the example clips. {printable(next(iter(missing.values())))} "
            "If the videos have moved, give `report` their folder with --root.",
            soft_wrap=True,
        )
    console.out.print(f"Report: {location}", soft_wrap=True)


def _gate(built: "Report") -> None:
    if built.shortcuts:
        console.err.print(f"Suspected shortcuts: {printable(', '.join(built.shortcuts))}.", soft_wrap=True)
        raise typer.Exit(int(ExitCode.SHORTCUTS_FOUND))
    if built.pending_clips:
        raise RunStoppedError(
            f"A partial run cannot pass --fail-on-shortcuts (clips still to be screened: {built.pending_clips:,}). "
            "Repeat the run's command to finish it."
        )
    if built.judged_classes:
        console.out.print(f"No suspected shortcut (classes judged: {built.judged_classes:,}).")
    else:
        console.err.print("No class could be judged, so this pass says nothing about shortcuts.")
