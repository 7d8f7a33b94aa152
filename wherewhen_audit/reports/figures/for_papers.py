"""The report's figures as PDF and SVG: the verdicts, and each proven shortcut at work."""

import io
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports import palette
from wherewhen_audit.reports.cue_pictures import Reel, cue_reels
from wherewhen_audit.reports.figures.lettering import plain_lettering
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.atomic import save_output

_MARKS = {
    "appearance": (palette.APPEARANCE, "D"),
    "mixed": (palette.INK, "s"),
    "motion": (palette.MOTION, "o"),
    "inconclusive": (palette.MUTED, "x"),
}
_JUDGED = "from class_verdicts where head <> 'noun' and reliance_low is not null order by appearance_reliance"
_MOST_NAMED_CLASSES = 60
_FRAMES_OVER_TIME = 4  # of a cue that one frame cannot show


def write_figures(run: StoredRun, folder: Path) -> list[Path]:
    written = []
    with plain_lettering("".join(name for names in run.record.model.class_names.values() for name in names)):
        for name, figure in _figures(run):
            for file_format in ("pdf", "svg"):
                figure.savefig(content := io.BytesIO(), format=file_format, dpi=200, bbox_inches="tight")
                written.append(folder / f"{name}.{file_format}")
                save_output(written[-1], content.getvalue())
    return written


def _figures(run: StoredRun) -> Iterator[tuple[str, Figure]]:
    if judged := run.rows(_JUDGED):
        yield "verdicts", _verdicts(judged)
    proven = run.rows("from shortcuts where proven")
    reels = cue_reels(run, [row["cue_id"] for row in proven])
    for number, row in enumerate(proven, 1):
        if reels.get(row["cue_id"]):
            yield f"shortcut-{number}", _shortcut(row, reels[row["cue_id"]])


def _verdicts(rows: list[Row]) -> Figure:
    figure = Figure((5, 0.9 + 0.2 * min(len(rows), _MOST_NAMED_CLASSES)))
    axes, is_named = figure.add_subplot(), len(rows) <= _MOST_NAMED_CLASSES
    for verdict, (colour, marker) in _MARKS.items():
        if places := [place for place, row in enumerate(rows) if row["verdict"] == verdict]:
            low, value, high = (
                [rows[place][name] for place in places]
                for name in ("reliance_low", "appearance_reliance", "reliance_high")
            )
            axes.hlines(places, low, high, colour, linewidth=1 if is_named else 0.4)
            axes.scatter(value, places, 18 if is_named else 4, colour, marker=marker, label=verdict, clip_on=False)
    axes.set_yticks(range(len(rows) * is_named), [row["class_name"] for row in rows if is_named])
    axes.set(xlim=(-0.02, 1.02), xlabel="Share of recognition left without motion, with its 95% interval")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    return figure


def _shortcut(row: Row, reels: list[Reel]) -> Figure:
    is_over_time = row["kind"] in ("camera", "timing")
    figure = Figure((6.5, 3.2 if is_over_time else 2.6), layout="constrained")
    grid = figure.subplots(*((len(reels) // 2, 2) if is_over_time else (1, len(reels))), squeeze=False)
    for axes, reel in zip(grid.flat, reels, strict=True):
        frames = np.array_split(np.asarray(Image.open(io.BytesIO(reel.jpeg))), reel.frames, axis=1)
        count = min(_FRAMES_OVER_TIME, reel.frames) if is_over_time else 1
        axes.imshow(np.hstack(frames[(reel.frames - count + 1) // 2 :][:count]))
        certainty = "" if reel.probability is None else f", {reel.probability:.0%}"
        axes.set(xticks=[], yticks=[], xlabel=f"{reel.caption}\nAnswer: {reel.answer}{certainty}\n{reel.note}")
    figure.suptitle(textwrap.fill(row["sentence"], 95), fontsize=9)
    return figure
