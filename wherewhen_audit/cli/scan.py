"""`scan` and `split`: a dataset with no model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.options import with_options
from wherewhen_audit.cli.summary import print_next_steps
from wherewhen_audit.cli.verdict_options import AllowMissingOption, RunArgument
from wherewhen_audit.errors import ExitCode
from wherewhen_audit.schemas.config import SCAN
from wherewhen_audit.text import counted, printable

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.run import Run

LeakGateOption = Annotated[
    bool,
    typer.Option("--fail-on-leaks", help="Exit with 1 if a held-out clip has leaked, or 3 unless the scan is whole."),
]
_HELPS = {
    "split": "1, 2 or 3 for a dataset with numbered splits; otherwise the splits to scan, as A,B. Default: all.",
    "limit": "Scan only this many clips.",
}
_MOST_LINES = 10
_SPLIT_PAIR = "  {leaked:,} of the {scanned:,} clips of {split} have one in {other_split}."
_PROPERTY = "{class_name} is given away by its {file_property}."
_SUSPECT = "Suspect: {class_name} has {description} in {share_of_class:.0%} of clips, others in {share_of_others:.0%}."


@with_options(SCAN.flags, required=["dataset"], helps=_HELPS)
def scan(options: dict[str, Any], fail_on_leaks: LeakGateOption = False, allow_missing: AllowMissingOption = 0) -> None:
    """Find leaks between splits, hidden sources, and what gives a class away. Needs no model."""
    config = api.read_config(None, options, SCAN)
    if config.in_process:
        api.own_the_process()
    run = api.run_scan(config)
    _print_scan(run)
    end_scan(run, run.report(), allow_missing, fail_on_leaks=fail_on_leaks)


def split(
    run: RunArgument, out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The manifest to write.")]
) -> None:
    """Deal a scan's clips into new splits, with no leak and balanced by class."""
    scanned = api.open_run(run)
    manifest, doubts = api.write_split(scanned, out)
    words = [f"{size:,} {name}" for name, size in manifest["split"].value_counts().items()]
    if left_out := scanned.record.dataset.annotated_clips - len(manifest):
        words.append(f"and {left_out:,} left out, which failed or have no label")
    console.out.print(printable(f"{out}: {', '.join(words)}"), soft_wrap=True)
    for doubt in doubts:
        console.err.print(printable(f"Warning: {doubt}"), style="yellow", soft_wrap=True)


def end_scan(run: "Run", report_location: str, allow_missing: float, *, fail_on_leaks: bool) -> None:
    console.out.print(f"Report: {report_location}", soft_wrap=True)
    if fail_on_leaks:
        summary = api.summarise_scan(run)
        if summary.leaked_clips:
            console.err.print(f"{summary.headline}.", soft_wrap=True)
            raise typer.Exit(int(ExitCode.SHORTCUTS_FOUND))
        api.require_complete(run, allow_missing)
        console.out.print("No leak.")


def _print_scan(run: "Run") -> None:
    summary = api.summarise_scan(run)
    console.out.print(summary.headline, style="bold", soft_wrap=True)
    lines = [_SPLIT_PAIR.format(**row) for row in summary.split_pairs if summary.split_pairs[1:]]
    lines += summary.sentences
    lines += [_PROPERTY.format(**row) for row in summary.bias if row["gives_away"] and row["file_property"]][
        :_MOST_LINES
    ]
    lines += [_SUSPECT.format(**row) for row in summary.suspects[:_MOST_LINES]]
    lines += [f"{counted(row['clips'], 'clip')} failed, such as: {row['example_error']}" for row in summary.failures]
    for line in [*lines, *(f"Note: {note}" for note in run.record.notes)]:
        console.out.print(printable(line), soft_wrap=True)
    print_next_steps(summary.next_steps)
