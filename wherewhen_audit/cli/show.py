"""`show`: the paper's figure for one clip of a stored run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.report import MovedRootOption
from wherewhen_audit.cli.verdict_options import RunArgument
from wherewhen_audit.text import printable

if TYPE_CHECKING:
    from wherewhen_audit.reports.figures.clip_figure import ClipFigure

FigureOption = Annotated[Path, typer.Option("--out", metavar="FILE", help="The figure: a .png, .pdf, .svg or .gif.")]


def show(
    run: RunArgument,
    clip_id: Annotated[str, typer.Argument(metavar="CLIP_ID", help="A clip in the view explanations.")],
    out: FigureOption,
    root: MovedRootOption = None,
) -> None:
    """Draw one explained clip with its masks. Needs no model."""
    print_figure(api.show(api.open_run(run), clip_id, out, root), out)


def print_figure(figure: "ClipFigure", out: Path) -> None:
    for warning in figure.warnings:
        console.err.print(printable(warning), soft_wrap=True)
    for line in [*figure.sentences, f"Figure: {out}"]:
        console.out.print(printable(line), soft_wrap=True)
