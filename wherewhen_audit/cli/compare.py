"""`compare`: the paired change in reliance, accuracy and shortcuts between two runs."""

from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wherewhen_audit import api
from wherewhen_audit.cli.console import err, out
from wherewhen_audit.cli.query_output import Format, FormatOption, print_result
from wherewhen_audit.cli.summary import MOST_CLASSES, class_table, print_class_table
from wherewhen_audit.cli.verdict_options import AllowMissingOption, ThresholdOption, open_with_options
from wherewhen_audit.errors import ExitCode
from wherewhen_audit.text import counted, printable

if TYPE_CHECKING:
    from wherewhen_audit.queries.compare import Comparison
    from wherewhen_audit.queries.compare_shortcuts import ShortcutComparison


def compare(
    run_a: Annotated[str, typer.Argument(metavar="RUN_A", help="The run before the change.")],
    run_b: Annotated[str, typer.Argument(metavar="RUN_B", help="The run after it, on the same clips.")],
    output_format: FormatOption = Format.table,
    threshold: ThresholdOption = None,
    shortcuts: Annotated[
        bool, typer.Option("--shortcuts", help="Say what became of each proven shortcut instead.")
    ] = False,
    page: Annotated[Path | None, typer.Option("--out", metavar="FILE.html", help="Write that as a page.")] = None,
    fail_on_worse: Annotated[
        bool,
        typer.Option("--fail-on-worse", help="Exit with 1 if a shortcut is new or stronger, or 3 if one is untested."),
    ] = False,
    allow_missing: AllowMissingOption = 0,
) -> None:
    """Did the fix work? The paired change in each class's reliance and accuracy, with intervals."""
    first, second = (open_with_options(run, threshold, None) for run in (run_a, run_b))
    if shortcuts or page or fail_on_worse:
        found = api.compare_shortcuts(first, second, page)
        print_shortcut_changes(found) if output_format is Format.table else print_result(found.changes, output_format)
        if fail_on_worse and found.worse:
            err.print(printable(f"New or stronger: {', '.join(found.worse)}."), soft_wrap=True)
            raise typer.Exit(int(ExitCode.SHORTCUTS_FOUND))
        if fail_on_worse:
            found.require_whole()
            api.require_one_run(first)
            api.require_complete(second, allow_missing)
        return
    comparison = api.compare_runs(first, second)
    if output_format is not Format.table:
        err.print(_basis(comparison))
        print_result(comparison.changes, output_format)
        return
    out.print(printable(f"A: {run_a}"), printable(f"B: {run_b}"), _basis(comparison), sep="\n", soft_wrap=True)
    for head, classes in groupby(comparison.changes.to_pylist(), lambda row: row["head"]):
        _print_head(head, list(classes))


def print_shortcut_changes(found: "ShortcutComparison") -> None:
    out.print(found.headline, style="bold")
    table = class_table("Cue", "Change", "Its cost (95%)", "Top-1 change (95%)")
    table.columns[1].no_wrap = False
    for row in found.changes.to_pylist()[:MOST_CLASSES]:
        cells = (_with_interval(row, column) for column in ("effect_change", "accuracy_change"))
        style = {"gone": "bold blue", "new": "bold dark_orange", "stronger": "bold dark_orange"}.get(row["change"])
        table.add_row(printable(row["class_name"]), printable(row["description"]), row["change"], *cells, style=style)
    if table.rows:
        print_class_table(table)
    for row in found.accuracy:
        out.print(printable("Top-1 {head} accuracy on intact clips: {a:.1%} before, {b:.1%} after.".format(**row)))


def _basis(comparison: "Comparison") -> str:
    shared = f"Compared on {counted(comparison.shared_clips, 'clip')}"
    in_a, in_b = comparison.labelled_clips
    if in_a == in_b == comparison.shared_clips:
        return f"{shared}."
    return f"{shared} that both screened with the same label, of {in_a:,} in A and {in_b:,} in B."


def _print_head(head: str, classes: list[dict[str, Any]]) -> None:
    changes = Counter(row["change"] for row in classes)
    out.print(
        f"\n{printable(head)}: reliance fell in {counted(changes['fell'], 'class', 'classes')} and rose in "
        f"{changes['rose']}; {changes['unclear']} unclear, {changes['not_judged']} not judged",
        style="bold",
    )
    table = class_table("Verdict, A to B", "Reliance change (95%)", "Top-1 change (95%)")
    for row in classes[:MOST_CLASSES]:
        table.add_row(
            printable(row["class_name"]),
            "\nto ".join(dict.fromkeys([row["verdict_a"], row["verdict_b"]])),
            _with_interval(row, "reliance_change"),
            _with_interval(row, "accuracy_change"),
            style={"fell": "bold blue", "rose": "bold dark_orange", "not_judged": "dim"}.get(row["change"]),
        )
    print_class_table(table)
    if len(classes) > MOST_CLASSES:
        out.print(f"... and {len(classes) - MOST_CLASSES:,} more with --format csv.", style="dim")
    clips = sum(row["clips"] for row in classes)
    in_a, in_b = (sum(row["clips"] * row[f"accuracy_{side}"] for row in classes) / clips for side in "ab")
    out.print(f"Top-1 accuracy: {in_a:.1%} in A, {in_b:.1%} in B.")


def _with_interval(row: dict[str, Any], column: str) -> str:
    change, low, high = row[column], row[f"{column}_low"], row[f"{column}_high"]
    if change is None:
        return ""
    return f"{change:+.2f}" if low is None else f"{change:+.2f} ({low:+.2f}, {high:+.2f})"
