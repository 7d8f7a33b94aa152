"""`scan` and `split`: a dataset with no model."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.options import with_options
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
_MOST_SUSPECTS = 10
_SUSPECT = "Suspect: {class_name} has {description} in {share_of_class:.0%} of clips, others in {share_of_others:.0%}."


@with_options(SCAN.flags, required=["dataset"], helps=_HELPS)
def scan(options: dict[str, Any], fail_on_leaks: LeakGateOption = False, allow_missing: AllowMissingOption = 0) -> None:
    """Find leaks between splits, hidden sources, and classes that need no watching. Needs no model."""
    config = api.read_config(None, options, SCAN)
    if config.in_process:
        api.own_the_process()
    run = api.run_scan(config)
    _print_scan(run)
    report_scan(run, None, allow_missing, fail_on_leaks=fail_on_leaks)


def split(
    run: RunArgument, out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The manifest to write.")]
) -> None:
    """Deal a scan's clips into new splits, with no leak and balanced by class."""
    scanned = api.open_run(run)
    sizes = api.write_split(scanned, out)["split"].value_counts()
    words = [f"{size:,} {name}" for name, size in sizes.items()]
    if left_out := scanned.record.dataset.annotated_clips - sizes.sum():
        words.append(f"and {left_out:,} left out, which failed or have no label")
    console.out.print(printable(f"{out}: {', '.join(words)}"), soft_wrap=True)


def report_scan(run: "Run", out: Path | None, allow_missing: float, *, fail_on_leaks: bool) -> None:
    console.out.print(f"Report: {run.report(out)}", soft_wrap=True)
    if fail_on_leaks:
        summary = api.summarise_scan(run)
        if summary.leaked_clips:
            console.err.print(f"{summary.headline}.", soft_wrap=True)
            raise typer.Exit(int(ExitCode.SHORTCUTS_FOUND))
        api.require_complete(run, allow_missing)
        console.out.print("No leak.")


def _print_scan(run: "Run") -> None:
    summary, location = api.summarise_scan(run), shlex.quote(run.folder.location)
    console.out.print(summary.headline, style="bold", soft_wrap=True)
    lines = [
        f"  {row['split']}: {row['leaked']:,} of {row['scanned']:,}" for row in summary.held_out if summary.held_out[1:]
    ]
    lines += [summary.groups_in_words, *summary.bias_in_words]
    if summary.conflicts:
        lines.append(f"{counted(len(summary.conflicts), 'clip is', 'clips are')} there twice, under different labels.")
    lines += [_SUSPECT.format(**row) for row in summary.suspects[:_MOST_SUSPECTS]]
    lines += [f"{counted(row['clips'], 'clip')} failed, such as: {row['example_error']}" for row in summary.failures]
    lines += [f"Note: {note}" for note in run.record.notes]
    lines += ["", "Next:", *([f"  wherewhen-audit split {location} --out clean.csv"] if summary.leaked_clips else [])]
    for line in [*lines, f"  wherewhen-audit run ... --groups-from {location}"]:
        console.out.print(printable(line), soft_wrap=True)
