"""`confirm`: test the flagged classes by editing their clips."""

import os
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from wherewhen_audit.cli.console import err, out
from wherewhen_audit.cli.query_output import Format, print_result
from wherewhen_audit.cli.verdict_options import ExcuseOption, RunArgument, ThresholdOption, open_with_options
from wherewhen_audit.errors import AuditError

if TYPE_CHECKING:
    from wherewhen_audit.queries.run import Run

_RESULTS = """
    select head, class_name, confirmation, clips, source_groups,
        erase_effect, erase_low, erase_high, paste_effect, paste_low, paste_high
    from class_confirmations semi join (select unnest($heads) as head, unnest($names) as class_name)
    using (head, class_name)
    order by head, confirmation, class_name
"""


def _moved(metavar: str, what: str) -> Any:
    return typer.Option(metavar=metavar, help=f"Where the run's {what} now, if moved.")


def _as_for_run(metavar: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help="As for run.")


def confirm(
    run: RunArgument,
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="A class, or HEAD:CLASS, to test although not flagged. May be repeated."),
    ] = None,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
    model: Annotated[str | None, _moved("SPEC", "model is")] = None,
    root: Annotated[str | None, _moved("DIR", "videos are")] = None,
    annotations: Annotated[str | None, _moved("PATH", "annotations are")] = None,
    classes: Annotated[str | None, _moved("FILE", "class names are")] = None,
    workers: Annotated[int | None, _as_for_run("N")] = None,
    gpus_per_worker: Annotated[float | None, _as_for_run("SHARE")] = None,
    batch_size: Annotated[int | None, _as_for_run("N")] = None,
    clip_timeout_seconds: Annotated[float | None, _as_for_run("S")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, _as_for_run()] = None,
    address: Annotated[str | None, _as_for_run("RAY")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="As for run.")] = False,
) -> None:
    """Test the flagged classes: erase what the masks show, and paste it into other classes' clips."""
    paths = {"model": model, "root": root, "annotations": annotations, "classes": classes}
    options: dict[str, Any] = {name: os.path.expanduser(path) for name, path in paths.items() if path}  # noqa: PTH111
    options |= {"workers": workers, "gpus_per_worker": gpus_per_worker, "batch_size": batch_size, "device": device}
    options |= {"clip_timeout_seconds": clip_timeout_seconds, "address": address, "retry_failed": retry_failed}

    opened = open_with_options(run, threshold, excuse)
    flagged = opened.rows("select head, class_name from class_verdicts where suspected_shortcut")
    tested = sorted({*((row["head"], row["class_name"]) for row in flagged), *_named_classes(opened, also or [])})
    if not tested:
        out.print("No class is flagged, so there is nothing to confirm. To test one anyway, give --also CLASS.")
        return
    if not opened.rows("from explanations limit 1"):
        raise AuditError(f"{run} has no masks to test. Repeat the run's command with --masks-per-class 20 first.")

    from wherewhen_audit.cli.progress import terminal_progress
    from wherewhen_audit.pipeline.confirmation import run_confirm

    with terminal_progress() as progress:
        run_confirm(run, progress, classes=tested, options={k: v for k, v in options.items() if v is not None})
    opened.refresh()
    _print_results(opened, tested)


def _named_classes(run: "Run", names: list[str]) -> list[tuple[str, str]]:
    from wherewhen_audit.queries.class_lookup import class_keys, find_classes

    return find_classes(names, class_keys(run.record.model.class_names), "--also")


def _print_results(run: "Run", tested: list[tuple[str, str]]) -> None:
    results = run.arrow(_RESULTS, {"heads": [head for head, _ in tested], "names": [name for _, name in tested]})
    print_result(results, Format.table)
    out.print(
        "\nAn effect is the change in the class's probability, beyond that of the same region moved at random.\n"
        "The view class_confirmations holds this table, and clip_edits each clip. Repeat `report` to include them.",
        soft_wrap=True,
    )
    if "untested" in results["confirmation"].to_pylist():
        err.print(
            f"A test needs masks of correctly classified clips from {run.thresholds.min_confirm_groups} source groups. "
            "For the untested classes, repeat the run's command with a higher --masks-per-class, then confirm again.",
            soft_wrap=True,
        )
    for failure in run.rows("from failures where stage = 'confirm'"):
        err.print(f"{failure['clips']} clips could not be edited ({failure['error_kind']}). See the view failures.")
