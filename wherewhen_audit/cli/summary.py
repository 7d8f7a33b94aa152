"""What a run found, for the terminal: coverage, failures, verdicts, and the commands to try next."""

import shlex
from collections import Counter
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.segment import Segments
from rich.table import Table

from wherewhen_audit import api
from wherewhen_audit.cli.console import out
from wherewhen_audit.schemas.verdicts import VERDICTS
from wherewhen_audit.text import counted, first_few, printable

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.run import Run
    from wherewhen_audit.reports.summary import Summary

Row = dict[str, Any]


MOST_CLASSES = 40
_UNFOLDED_NAME_CELLS = 20
_LOG_WIDTH_CELLS = 1000


def print_summary(run: "Run") -> None:
    summary = api.summarise(run)
    coverage, classes = summary.coverage, summary.classes
    _print_coverage(run, summary)
    _print_shortcuts(run, summary)
    if not coverage["screened"]:
        out.print("\nNo clip has been screened, so there are no verdicts.")
    elif not classes:
        out.print("\nThe clips have no labels, so there are no verdicts. Predictions and masks need none.")
    for head in dict.fromkeys(row["head"] for row in classes) if coverage["screened"] else ():
        _print_head(run, head, [row for row in classes if row["head"] == head], summary.accuracy.get(head))
    _print_next_commands(run, summary)


def class_table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Class", overflow="fold")
    for heading in headings:
        table.add_column(heading, no_wrap=True)
    return table


def print_class_table(table: Table) -> None:
    """In a narrow terminal, long names fold and the figures stay whole. In a log, every row is one line."""
    names = table.columns[0]
    names.no_wrap = all(cell_len(str(name)) <= _UNFOLDED_NAME_CELLS for name in names.cells)
    options = out.options if out.is_terminal else out.options.update_width(_LOG_WIDTH_CELLS)
    out.print(Segments(out.render(table, options)), crop=False)


def _print_coverage(run: "Run", summary: "Summary") -> None:
    coverage = summary.coverage
    stages = [f"{coverage[stage]:,} {stage}" for stage in ("screened", "explained", "failed")]
    out.print(f"{counted(coverage['planned'], 'clip')} planned: {', '.join(stages)}.")
    if coverage["pending"]:
        pending = counted(coverage["pending"], "clip is", "clips are")
        out.print(f"This run is partial: {pending} pending, so the verdicts may change.", style="yellow")
    for failure in summary.failures:
        what = f"{counted(failure['clips'], 'clip')} failed to {failure['stage']} ({failure['error_kind']})"
        example = f"such as {failure['example_clip_id']}: {failure['example_error']}"
        out.print(printable(f"{what}, {example}"), style="yellow", soft_wrap=True)
    for line in summary.leak_lines:
        out.print(printable(line), soft_wrap=True)
    for note in run.record.notes:
        out.print(printable(f"Note: {note}"), style="yellow")


def _print_shortcuts(run: "Run", summary: "Summary") -> None:
    if "cues" not in run.record.current or not summary.cue_coverage:
        return
    found, tested = summary.shortcuts, [row for row in summary.cue_coverage if row["tested"]]
    classes = f"{len(tested):,} of {counted(len(summary.cue_coverage), 'class', 'classes')}"
    out.print(f"\n{counted(len(found), 'shortcut')} proven by editing clips; {classes} tested", style="bold")
    for row in found[:MOST_CLASSES]:
        out.print(printable(f"  {row['sentence']}"), style="dark_orange", soft_wrap=True)
    if len(found) > MOST_CLASSES:
        out.print(f"  ... and {len(found) - MOST_CLASSES:,} more in the view shortcuts.", style="dim")
    if unparted := [row["class_name"] for row in tested if not row["parts_actor_from_scene"]]:
        out.print(
            printable(f"Actor and scene could not be parted, so neither was tested, in: {first_few(unparted)}"),
            soft_wrap=True,
        )


def _print_head(run: "Run", head: str, classes: list[Row], accuracy: Row | None) -> None:
    flagged = sum(row["suspected_shortcut"] for row in classes)
    size = counted(len(classes), "class", "classes")
    found = "never flagged" if head == "noun" else counted(flagged, "suspected shortcut")
    out.print(f"\n{printable(head)}: {size}, {found}", style="bold")
    if head != "noun":
        print_class_table(_verdict_table(classes[:MOST_CLASSES]))
        if len(classes) > MOST_CLASSES:
            out.print(f"... and {len(classes) - MOST_CLASSES:,} more in the view class_verdicts.", style="dim")
    verdicts = Counter(row["verdict"] for row in classes)
    line = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in VERDICTS if verdicts[verdict]) + "."
    if accuracy:
        line += f" Top-1 accuracy: {accuracy['accuracy']:.1%} of {counted(accuracy['clips'], 'clip')}."
    out.print(line)
    if verdicts["too_few_clips"] == len(classes):
        needed = f"{run.thresholds.min_clips} screened clips from {run.thresholds.min_groups} source groups"
        out.print(f"A verdict needs {needed} in the class, and clips of other classes.", style="yellow")


def _verdict_table(classes: list[Row]) -> Table:
    table = class_table("Clips", "Top-1", "Reliance (95%)", "Verdict")
    table.columns[1].justify = table.columns[2].justify = "right"
    table.add_column("Shortcut", overflow="fold")
    for row in classes:
        judged = row["appearance_reliance"] is not None
        table.add_row(
            printable(row["class_name"]),
            f"{row['clips']:,}",
            "" if row["accuracy"] is None else f"{row['accuracy']:.0%}",
            "{appearance_reliance:.2f} ({reliance_low:.2f}-{reliance_high:.2f})".format(**row) if judged else "",
            row["verdict"],
            _shortcut(row),
            style="bold dark_orange" if row["suspected_shortcut"] else None if judged else "dim",
        )
    return table


def _shortcut(row: Row) -> str:
    if not row["suspected_shortcut"]:
        return "excused" if row["excused"] and row["verdict"] == "appearance" else ""
    state = "suspected" if row["confirmation"] == "untested" else row["confirmation"]
    return (state if row["cause"] in (None, "unclear") else f"{state}: {row['cause']}").replace("_", " ")


def _print_next_commands(run: "Run", summary: "Summary") -> None:
    out.print("\nNext:", style="bold")
    if any(row["suspected_shortcut"] for row in summary.classes) and not (
        run.record.masks_planned or summary.shortcuts
    ):
        out.print("  Repeat the run with --masks-per-class 20 to see what the shortcuts rest on.")
    if summary.shortcuts:
        out.print(
            printable(f"  To train the shortcuts out: wa.open_run({run.folder.location!r}).augmentation()"),
            soft_wrap=True,
        )
    for words in summary.next_commands:
        out.print(printable(f"  wherewhen-audit {shlex.join(words)}"), soft_wrap=True)
