"""`confirm`: test the flagged classes by editing their clips."""

from typing import Annotated, Any

import typer

from wherewhen_audit import api
from wherewhen_audit.cli.console import err, out
from wherewhen_audit.cli.options import with_options
from wherewhen_audit.cli.query_output import Format, print_result
from wherewhen_audit.cli.verdict_options import ExcuseOption, RunArgument, ThresholdOption, open_with_options
from wherewhen_audit.schemas.config import options_about

_MOVED = {
    "model": "Where the run's model is now, if moved.",
    "root": "Where the run's videos are now, if moved.",
    "annotations": "Where the run's annotations are now, if moved.",
    "classes": "Where the run's class names are now, if moved.",
}


@with_options([*_MOVED, *options_about("hardware")], helps=_MOVED)
def confirm(
    run: RunArgument,
    options: dict[str, Any],
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="A class, or HEAD:CLASS, to test although not flagged. May be repeated."),
    ] = None,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
) -> None:
    """Test the flagged classes: erase what the masks show, and paste it into other classes' clips."""
    opened = open_with_options(run, threshold, excuse)
    if options.get("workers") == 0:
        api.own_the_process()
    results = api.confirm(opened, also or [], options)
    if results is None:
        out.print("No class is flagged, so there is nothing to confirm. To test one anyway, give --also CLASS.")
        return
    print_result(results.classes, Format.table)
    out.print(
        "\nAn effect is the change in the class's probability, beyond that of the same region moved at random.\n"
        "Where a class's cues were tested, its confirmation follows the view shortcuts instead.\n"
        "The view class_confirmations holds this table, and clip_edits each clip. Repeat `report` to include them.",
        soft_wrap=True,
    )
    if "untested" in results.classes["confirmation"].to_pylist():
        err.print(
            f"A test needs masks of correctly classified clips from {opened.thresholds.min_confirm_groups} source "
            "groups. For the untested classes, repeat the run's command with a higher --masks-per-class, then "
            "confirm again.",
            soft_wrap=True,
        )
    for failure in results.failures:
        err.print(f"{failure['clips']} clips could not be edited ({failure['error_kind']}). See the view failures.")
