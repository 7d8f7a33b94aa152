"""`explain`: the paper's figure for any video."""

from typing import Annotated, Literal

import typer

from wherewhen_audit.cli import console
from wherewhen_audit.cli.show import FigureOption, deliver_figure


def explain(
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video file, or a folder of frames.")],
    model: Annotated[
        str, typer.Option(metavar="SPEC", help="A published name, a checkpoint, hf:ID_OR_DIR or FILE.py:FACTORY.")
    ],
    out: FigureOption,
    start: Annotated[float | None, typer.Option(metavar="S", help="Seconds into the video. Default: 0.")] = None,
    duration: Annotated[float | None, typer.Option(metavar="S", help="Seconds. Default: to the end.")] = None,
    classes: Annotated[str | None, typer.Option(metavar="FILE", help="Class names, in the outputs' order.")] = None,
    frames: Annotated[int | None, typer.Option(metavar="T", help="Frames per clip, as in run.")] = None,
    resize: Annotated[int | None, typer.Option(metavar="PX", help="Short side after resizing, as in run.")] = None,
    size: Annotated[int | None, typer.Option(metavar="PX", help="Side of the centre crop, as in run.")] = None,
    preset: Annotated[Literal["fast", "paper"], typer.Option(help="How the masks are optimised.")] = "fast",
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**63 - 1, help="Seeds the masks.")] = 0,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where the model runs.")] = "auto",
) -> None:
    """Find and draw the masks of one video. Needs no dataset and no Ray."""
    from wherewhen_audit.reports.figures.figure import figure_format

    figure_format(out)  # before the wait for torch and the masks

    from wherewhen_audit.datasets.annotations.class_names import read_class_names
    from wherewhen_audit.models.loading import load_model
    from wherewhen_audit.pipeline.single_video import choose_device, explain_clip, video_clip

    clip, chosen_device = video_clip(video, start, duration), choose_device(device)
    classifier = load_model(model, frames, resize, size, read_class_names(classes) if classes else None)
    with console.err.status("Finding the masks"):
        figure = explain_clip(clip, classifier, preset=preset, seed=seed, device=chosen_device)
    deliver_figure(figure, out)
