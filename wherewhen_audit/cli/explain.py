"""`explain`: the paper's figure for any video."""

from typing import Annotated, Any

import typer

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.options import with_options
from wherewhen_audit.cli.show import FigureOption, print_figure
from wherewhen_audit.schemas.config import options_about


@with_options(
    [*(name for name in options_about("model") if name != "multi_label"), "preset", "device"], required=["model"]
)
def explain(
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video file, or a folder of frames.")],
    options: dict[str, Any],
    out: FigureOption,
    start: Annotated[float | None, typer.Option(metavar="S", help="Seconds into the video. Default: 0.")] = None,
    duration: Annotated[float | None, typer.Option(metavar="S", help="Seconds. Default: to the end.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**63 - 1, help="Seeds the masks.")] = 0,
) -> None:
    """Find and draw the masks of one video. Needs no dataset and no Ray."""
    with console.err.status("Finding the masks"):
        figure = api.explain_video(video, out, start, duration, seed, options)
    print_figure(figure, out)
