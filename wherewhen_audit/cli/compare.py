"""`compare`: the paired change in reliance, accuracy and shortcuts between two runs."""

from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wherewhen_audit import api
from wherewhen_audit.cli.console import err, out
from wherewhen_audit.cli.query_output import Format, FormatOption, print_result
from wherewhen_audit.cli.summary import MOST_CLASSES, class_table, print_class_table, print_gated_part
from wherewhen_audit.cli.verdict_options import AllowMissingOption, ThresholdOption, open_with_options
from wherewhen_audit.errors import AuditError, ExitCode
from wherewhen_audit.schemas.verdicts import MOST_ACCURACY_LOSS
from wherewhen_audit.text import counted, printable

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.run import Run
    from wherewhen_audit.queries.compare import Comparison
    from wherewhen_audit.queries.compare_shortcuts import ShortcutComparison

_STYLES = {"gone": "bold blue"} | dict.fromkeys(("class_lost", "new", "stronger"), "bold dark_orange")


def compare(
    run_a: Annotated[str, typer.Argument(metavar="RUN_A", help="The run before the change.")],
    run_b: Annotated[str, typer.Argument(metavar="RUN_B", help="The run after it, on the same clips.")],
    output_format: FormatOption = Format.table,
    threshold: ThresholdOption = None,
    shortcuts: Annotated[
        bool, typer.Option("--shortcuts", help="Say what became of each proven shortcut instead.")
    ] = False,
    masks: Annotated[
        bool,
        typer.Option("--masks", help="Say where each class's masks moved instead, on the clips that both explained."),
    ] = False,
    page: Annotated[Path | None, typer.Option("--out", metavar="FILE.html", help="Write that as a page.")] = None,
    try_cues: Annotated[
        bool, typer.Option("--try-cues", help="First add to each run the other's cues that it lacks. Runs the models.")
    ] = False,
    fail_on_worse: Annotated[
        bool,
        typer.Option(
            "--fail-on-worse",
            help="Exit with 1 if accuracy or a class is lost, or a shortcut is new or stronger; 3 if one is untested.",
        ),
    ] = False,
    max_accuracy_loss: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help=f"What that gate allows to be lost on intact clips. Default: {MOST_ACCURACY_LOSS}."
        ),
    ] = None,
    allow_missing: AllowMissingOption = 0,
) -> None:
    """Did the fix work? The paired change in accuracy, and in each class's reliance or in each shortcut."""
    if max_accuracy_loss is not None and not 0 <= max_accuracy_loss <= 1:
        raise AuditError(f"--max-accuracy-loss is {max_accuracy_loss:g}. Give a share, such as 0.03 for 3 points.")
    first, second = (open_with_options(run, threshold, None) for run in (run_a, run_b))
    is_gated = fail_on_worse or max_accuracy_loss is not None
    is_about_cues = is_gated or shortcuts or page or try_cues
    if masks and is_about_cues:
        raise AuditError("--masks gives a table of its own. Ask about shortcuts in another command.")
    if masks:
        _print_masks(first, second, output_format)
        return
    if is_about_cues:
        found = api.compare_shortcuts(first, second, page, try_cues=try_cues)
        if output_format is Format.table:
            print_shortcut_changes(found, second)
        else:
            print_result(found.table, output_format)
        if is_gated:
            print_gated_part(second, out if output_format is Format.table else err)
        most_loss = MOST_ACCURACY_LOSS if max_accuracy_loss is None else max_accuracy_loss
        if is_gated and (harms := api.comparison_harms(found, first, second, most_loss, allow_missing)):
            err.print(*map(printable, harms), sep="\n", soft_wrap=True)
            raise typer.Exit(int(ExitCode.SHORTCUTS_FOUND))
        return
    comparison = api.compare_runs(first, second)
    lines = map(printable, [f"A: {run_a}", f"B: {run_b}", *api.accuracy_words(comparison)])
    (out if output_format is Format.table else err).print(*lines, sep="\n", soft_wrap=True)
    if output_format is not Format.table:
        print_result(comparison.changes, output_format)
        return
    _print_worse_classes(comparison)
    for head, classes in groupby(comparison.changes.to_pylist(), lambda row: row["head"]):
        _print_head(head, list(classes))
    if first.has_masks() and second.has_masks():
        words = api.mask_words(api.compare_masks(first, second), first)
        out.print("", *map(printable, words), sep="\n", soft_wrap=True)


def print_shortcut_changes(found: "ShortcutComparison", second: "Run") -> None:
    words = api.comparison_words(found, second)
    out.print(*map(printable, words.accuracy), sep="\n", style="bold", soft_wrap=True)
    out.print(words.basis, soft_wrap=True)
    _print_worse_classes(found.classes)
    out.print(f"\n{words.shortcuts}", style="bold")
    if rows := [(api.cells("changes", row), row["change"]) for row in found.changes.to_pylist()[:MOST_CLASSES]]:
        table = class_table(*list(rows[0][0])[1:])
        for column in (1, 3, 4):
            table.columns[column].no_wrap = False
        for cells, change in rows:
            table.add_row(*map(printable, cells.values()), style=_STYLES.get(change))
        print_class_table(table)
    out.print(printable(f"Next: {words.next_step} {words.line_to_copy}".strip()), soft_wrap=True)


def _print_masks(first: "Run", second: "Run", output_format: Format) -> None:
    found = api.compare_masks(first, second)
    words = (
        api.mask_words(found, first) if first.has_masks() and second.has_masks() else ["One of the runs has no masks."]
    )
    (out if output_format is Format.table else err).print(*map(printable, words), sep="\n", soft_wrap=True)
    if output_format is not Format.table:
        print_result(found, output_format)
        return
    for head, rows in groupby(found.to_pylist(), lambda row: row["head"]):
        table = class_table("Clips", "Likeness", "Share on the scene (95%)", "Moved", first=printable(head))
        table.columns[-1].no_wrap = False
        for row in (classes := list(rows))[:MOST_CLASSES]:
            likeness = "" if row["likeness"] is None else f"{row['likeness']:.2f}"
            cells = (f"{row['compared']:,}", likeness, _with_interval(row, "scene_change"), row["moved"] or "")
            table.add_row(printable(row["class_name"]), *cells, style="bold" if row["moved"] else None)
        out.print()
        print_class_table(table)
        if len(classes) > MOST_CLASSES:
            out.print(f"... and {len(classes) - MOST_CLASSES:,} more with --format csv.", style="dim")


def _print_worse_classes(comparison: "Comparison") -> None:
    if worse := comparison.worse_classes:
        listed = ", ".join("{class_name} ({accuracy_a:.0%} to {accuracy_b:.0%})".format(**row) for row in worse)
        out.print(printable(f"{counted(len(worse), 'class', 'classes')} got worse: {listed}."), soft_wrap=True)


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


def _with_interval(row: dict[str, Any], column: str) -> str:
    change, low, high = row[column], row[f"{column}_low"], row[f"{column}_high"]
    if change is None:
        return ""
    return f"{change:+.2f}" if low is None else f"{change:+.2f} ({low:+.2f}, {high:+.2f})"
