"""`challenge` and `weights`: a run's proven cues, put to use."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.options import with_options
from wherewhen_audit.cli.report import MovedRootOption
from wherewhen_audit.cli.verdict_options import RunArgument
from wherewhen_audit.text import printable

CueOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Use only this cue_id, kind or class. May be repeated.")
]
_HELPS = {"dataset": "The training set's, if not the run's.", "split": "Default: train, of the run's dataset."}


def challenge(
    run: RunArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the videos and manifest.csv.")],
    cue: CueOption = None,
    root: MovedRootOption = None,
) -> None:
    """Write the run's clips intact, without their cues, and with other classes' cues. The same command resumes."""
    counts = api.open_run(run).challenge(out, cues=cue, root=root)["edit"].value_counts()
    videos = ", ".join(f"{count:,} {edit}" for edit, count in counts.items())
    console.out.print(printable(f"{out / 'manifest.csv'}: {videos}"), soft_wrap=True)


@with_options(["dataset", "root", "annotations", "split"], helps=_HELPS)
def weights(
    run: RunArgument,
    options: dict[str, Any],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")],
    cue: CueOption = None,
) -> None:
    """Find the proven cues in a training split, and weigh its clips so that the cues say nothing about the label."""
    for note in api.write_weights(api.open_run(run), out, cue, options):
        console.err.print(printable(note), style="yellow", soft_wrap=True)
    console.out.print(printable(f"Weights: {out}"), soft_wrap=True)
