"""`segment`, `challenge` and `weights`: a run's proven cues, put to use."""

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


@with_options(
    ["layout", "mean", "std", "channels", "workers", "device", "address"],
    helps={"workers": "Processes; 0 works here, without Ray. Default: one for each GPU, or else core."},
)
def segment(
    run: RunArgument,
    training_set: Annotated[str, typer.Argument(metavar="FILE.py:FACTORY", help="Returns your training Dataset.")],
    options: dict[str, Any],
    cache: Annotated[Path | None, typer.Option(metavar="DIR", help="As cache= of run.augmented.")] = None,
    cue: CueOption = None,
    preview: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="First draw some clips as they will be trained on: .png or .gif."),
    ] = None,
) -> None:
    """Segment a training set on Ray, so that run.augmented finds its masks ready. The same command resumes."""
    hardware: dict[str, Any] = {"workers": None} | {
        name: options.pop(name) for name in ("workers", "device", "address") if name in options
    }
    augmented, notes = api.augmented_from_file(api.open_run(run), training_set, cue, cache, options)
    for note in notes:
        console.err.print(printable(note), style="yellow", soft_wrap=True)
    if preview:
        augmented.preview(preview)
        console.out.print(printable(f"Preview: {preview}"), soft_wrap=True)
    folder = augmented.fill_cache(**hardware)
    console.out.print(printable(f"Masks: {folder}" if folder else "No proven cue needs masks."), soft_wrap=True)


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
