"""What a run found, for the terminal: its findings, its verdicts, and the commands to try next."""

import shlex
from collections import Counter
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segments
from rich.table import Table

from wherewhen_audit import api
from wherewhen_audit.cli.console import out
from wherewhen_audit.schemas.verdicts import VERDICTS
from wherewhen_audit.text import counted, printable

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.run import Run
    from wherewhen_audit.reports.findings import Findings
    from wherewhen_audit.reports.next_steps import NextStep
    from wherewhen_audit.reports.outcomes import Outcomes

Row = dict[str, Any]


MOST_CLASSES = 40
_MOST_REASONS = 6
_HEADINGS = ("Finding", "Rests on", "Verdict", "Without motion", "Accuracy", "Clips")
_UNFOLDED_NAME_CELLS = 20
_LOG_WIDTH_CELLS = 1000


def print_summary(run: "Run") -> None:
    summary = api.summarise(run)
    coverage, classes = summary.coverage, summary.classes
    here = coverage | {name: coverage[name] - coverage["absent"] for name in ("planned", "failed")}
    stages = [f"{here[stage]:,} {stage}" for stage in ("screened", "explained", "failed")]
    out.print(
        f"{counted(here['planned'], 'clip')} {'on disk' if coverage['absent'] else 'planned'}: {', '.join(stages)}."
    )
    _print_findings(summary.findings)
    for head in dict.fromkeys(row["head"] for row in classes) if coverage["screened"] else ():
        _print_head(run, head, [row for row in classes if row["head"] == head], summary.accuracy.get(head))
    print_next_steps(summary.findings.next_steps)
    _say("To look closer:")
    for words in summary.next_commands:
        _say(f"  wherewhen-audit {shlex.join(words)}")


def print_next_steps(steps: list["NextStep"]) -> None:
    _say("")
    _say("Next", "bold")
    for step in steps:
        _say(step.words)
        for line in step.code.splitlines():
            _say(f"  {line}")


def print_gated_part(run: "Run", console: Console = out) -> None:
    if run.record.dataset.where:
        console.print(printable(f"The gate judges only {run.record.dataset.chosen_part}."), soft_wrap=True)


def class_table(*headings: str, first: str = "Class") -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in headings:
        table.add_column(heading, no_wrap=True)
    return table


def print_class_table(table: Table) -> None:
    """In a narrow terminal, long names fold and the figures stay whole. In a log, every row is one line."""
    names = table.columns[0]
    names.no_wrap = all(cell_len(str(name)) <= _UNFOLDED_NAME_CELLS for name in names.cells)
    options = out.options if out.is_terminal else out.options.update_width(_LOG_WIDTH_CELLS)
    out.print(Segments(out.render(table, options)), crop=False)


def _say(text: str, style: str | None = None) -> None:
    out.print(printable(text), style=style, soft_wrap=True)


def _print_findings(findings: "Findings") -> None:
    _say("")
    _say(findings.headline, "bold")
    _say(findings.lead)
    for row in findings.shortcuts[:MOST_CLASSES]:
        _say(f"  {row['sentence']}", "dark_orange")
        _say(f"    {row['certainty']}")
    if len(findings.shortcuts) > MOST_CLASSES:
        _say(f"  ... and {len(findings.shortcuts) - MOST_CLASSES:,} more in the view shortcuts.", "dim")
    _print_outcomes(findings.outcomes)
    if names := [row["class_name"] for row in findings.motionless]:
        _say("")
        _say(findings.motionless_headline, "bold")
        _say(f"  {', '.join(names[:MOST_CLASSES])}{', ...' * (len(names) > MOST_CLASSES)}")
        _say(f"  {findings.motionless_meaning}")
    if findings.doubts:
        _say("")
        _say("Reasons for doubt", "bold")
    for doubt in findings.doubts:
        _say(f"  {doubt}", "yellow")


def _print_outcomes(outcomes: "Outcomes") -> None:
    if outcomes.kinds:
        _say("")
        table = class_table(*outcomes.headings, first="Classes, by cue")
        for column in table.columns[1:]:
            column.justify = "right"
        for row in outcomes.kinds:
            table.add_row(*row)
        print_class_table(table)
    for title, lines in {"Undecided": outcomes.undecided, "Excused": outcomes.excused}.items():
        if lines:
            _say("")
            _say(title, "bold")
        for line in lines[:_MOST_REASONS]:
            _say(f"  {line}")
        if len(lines) > _MOST_REASONS:
            _say(f"  ... and {len(lines) - _MOST_REASONS:,} more in the view cue_outcomes.", "dim")


def _print_head(run: "Run", head: str, classes: list[Row], accuracy: Row | None) -> None:
    flagged = sum(row["needs_no_motion"] for row in classes)
    size = counted(len(classes), "class", "classes")
    found = "which are not tested" if head == "noun" else f"{flagged:,} needing no motion"
    found = found if run.record.model.has_scores else "with no verdicts on motion"
    out.print(f"\n{printable(head)}: {size}, {found}", style="bold")
    if head != "noun":
        _say("Without motion: the share of a class's recognition that is left, with its 95% interval.", "dim")
        print_class_table(_findings_table(classes[:MOST_CLASSES]))
        if len(classes) > MOST_CLASSES:
            out.print(f"... and {len(classes) - MOST_CLASSES:,} more in the view class_findings.", style="dim")
    verdicts = Counter(row["verdict"] for row in classes)
    line = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in VERDICTS if verdicts[verdict]) + "."
    if accuracy:
        line += f" Top-1 accuracy: {accuracy['accuracy']:.1%} of {counted(accuracy['clips'], 'clip')}."
    out.print(line)
    if verdicts["too_few_clips"] == len(classes) and run.record.model.has_scores:
        needed = f"{run.thresholds.min_clips} screened clips from {run.thresholds.min_groups} source groups"
        out.print(f"A verdict needs {needed} in the class, and clips of other classes.", style="yellow")


def _findings_table(classes: list[Row]) -> Table:
    table = class_table(*_HEADINGS)
    for column in table.columns[2:5]:
        column.no_wrap = False
    table.columns[-1].justify = table.columns[-2].justify = "right"
    for row in classes:
        cells = api.cells("classes", row) | api.cells("verdicts", row)
        style = "bold dark_orange" if row["rests_on"] else None
        table.add_row(*(printable(cells[heading]) for heading in ("Class", *_HEADINGS)), style=style)
    return table
