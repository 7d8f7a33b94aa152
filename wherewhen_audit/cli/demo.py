"""`demo`: a whole audit of generated videos, whose shortcuts are known."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Table

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.compare import print_shortcut_changes
from wherewhen_audit.cli.report import finish
from wherewhen_audit.demo.world import DEMO_WORLD, planted_kind

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.run import Run


def demo(out: Annotated[str, typer.Option(metavar="RUN", help="The run's folder.")] = "runs/demo") -> None:
    """Audit a small model on generated videos with planted shortcuts, and repair it. Needs no network."""
    with api.progress_shown() as progress, progress.waiting("Generating the videos"):
        from wherewhen_audit.demo.dataset import prepare_demo
        from wherewhen_audit.demo.repair import repaired_run

        config = prepare_demo(out)
    console.err.print(f"Auditing a small trained model on the generated videos of {config.annotations}", soft_wrap=True)
    run = api.run(config)
    print_planted_against_found(run)
    finish(run)
    console.err.print("Training the model on with run.augmented(), and testing the same cues again", soft_wrap=True)
    page, repaired = Path(run.folder.location, "repair.html"), repaired_run(run, config)
    console.out.print("\nAfter training with the augmentation", style="bold")
    print_shortcut_changes(api.compare_shortcuts(run, repaired, page), repaired)
    console.out.print(
        "These verbs have no motion of their own. Their accuracy was all shortcut, so they are lost with it.",
        soft_wrap=True,
    )
    console.out.print(f"Before and after: {page}", soft_wrap=True)


def print_planted_against_found(run: "Run") -> None:
    summary = api.summarise(run)
    found = {row["class_name"]: row for row in summary.classes if row["head"] == "verb"}
    table = Table("Verb", "Planted", "Found", "Agrees", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for verb in DEMO_WORLD:
        row, kind = found[verb.name], planted_kind(verb)
        kinds = sorted({one["kind"] for one in summary.findings.shortcuts if one["class_name"] == verb.name})
        planted = f"{'shortcut' if kind else 'motion'}: {verb.evidence}"
        finding = f"shortcut: {', '.join(kinds)}" if kinds else row["verdict"].replace("_", " ")
        agrees = "yes" if kinds == [kind] * bool(kind) else "NO"
        table.add_row(verb.name, planted, finding, agrees, style="bold dark_orange" if kinds else None)
    console.out.print("Planted against found", style="bold")
    console.out.print(table)

    shortcuts = [found[verb.name] for verb in DEMO_WORLD if planted_kind(verb)]
    others = [found[verb.name] for verb in DEMO_WORLD if not planted_kind(verb)]
    console.out.print(f"Flagged {_motionless(shortcuts)} planted shortcuts and {_motionless(others)} motion classes.")
    proven = {row["class_name"] for row in shortcuts} & {row["class_name"] for row in summary.findings.shortcuts}
    console.out.print(
        f"Proved {len(proven)} of them by editing, and {len(summary.findings.shortcuts) - len(proven)} other cues.\n"
    )


def _motionless(rows: list[dict[str, Any]]) -> str:
    return f"{sum(row['needs_no_motion'] for row in rows)} of {len(rows)}"
