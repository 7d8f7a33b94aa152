"""The paper's figure for one clip: frames, motion mask, copied frames, appearance mask, and the model's input."""

import io
import math
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from wherewhen_audit.errors import AuditError
from wherewhen_audit.reports import palette
from wherewhen_audit.reports.figures.evidence import Evidence
from wherewhen_audit.reports.figures.lettering import plain_lettering

FORMATS = ("png", "pdf", "svg", "gif")
BRIGHTENED_NOTE = "Very dark clip, brightened for display only."

# Lengths are in inches.
_LABEL_WIDTH = 1.35
_MARGIN = 0.2
_GAP = 0.05
_LINE = 0.2
_BAR_HEIGHT = 0.42
_FRAMES_PER_BAND = 16
_GIF_FRAME_MILLISECONDS = 350


def figure_format(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise AuditError(f"Cannot tell the format of {path}. Give --out a name that ends in .png, .pdf, .svg or .gif.")
    return suffix


def render_figure(evidence: Evidence, file_format: str, *, title: str = "", caption: str = "", dpi: int = 160) -> bytes:
    if evidence.brightened:
        caption = f"{caption} {BRIGHTENED_NOTE}".strip()
    content = io.BytesIO()
    with plain_lettering(title + caption):
        if file_format == "gif":
            first, *rest = (_moment(evidence, frame, title, caption) for frame in range(len(evidence.keep)))
            first.save(
                content,
                "gif",
                save_all=True,
                append_images=rest,
                duration=_GIF_FRAME_MILLISECONDS,
                loop=0,
                comment=title,
            )
        else:
            _sheet(evidence, title, caption).savefig(content, format=file_format, dpi=dpi, metadata={"Title": title})
    return content.getvalue()


class _Page:
    """Axes in inches from the top left corner. Drawing moves `y` down, and the page is cut there."""

    def __init__(self, width: float, title: str, caption: str, notice: str) -> None:
        self.figure = Figure()
        self.axes: Axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.width = width
        self.y = _MARGIN
        self._paragraph(title, points=12, weight="bold", color=palette.INK)
        self._paragraph(caption, points=9, weight="normal", color=palette.MUTED)
        self._paragraph(notice, points=9, weight="bold", color=palette.INK)
        self.y += 2 * _GAP if title or caption or notice else 0

    def _paragraph(self, text: str, *, points: int, weight: str, color: str) -> None:
        ems_per_character = 0.68 if weight == "bold" else 0.56
        columns = int((self.width - 2 * _MARGIN) * 72 / points / ems_per_character)
        for line in textwrap.wrap(text, columns, max_lines=5):
            self.axes.text(_MARGIN, self.y, line, va="top", size=points, weight=weight, color=color)
            self.y += 1.55 * points / 72

    def picture(self, picture: np.ndarray, x: float, width: float) -> float:
        height = width * picture.shape[0] / picture.shape[1]
        self.axes.imshow(picture, extent=(x, x + width, self.y + height, self.y), aspect="auto")
        return height

    def label(self, text: str, height: float, color: str = palette.INK) -> None:
        self.axes.text(_MARGIN, self.y + height / 2, text, va="center", color=color, linespacing=1.35)
        self.y += height + _GAP

    def bar(self, x: float, width: float, value: float, kept: bool) -> None:
        base, height = self.y + _BAR_HEIGHT, _BAR_HEIGHT * float(value)
        self.axes.add_patch(Rectangle((x, self.y), width, _BAR_HEIGHT, color="#f2f4f6", linewidth=0))
        color = palette.MOTION if kept else palette.FAINT
        self.axes.add_patch(Rectangle((x, base - height), width, height, color=color, linewidth=0))

    def cut(self) -> Figure:
        height = self.y + _MARGIN - _GAP
        self.figure.set_size_inches(self.width, height)
        self.axes.set(xlim=(0, self.width), ylim=(height, 0))
        return self.figure


def _sheet(evidence: Evidence, title: str, caption: str) -> Figure:
    count = len(evidence.keep)
    columns = math.ceil(count / math.ceil(count / _FRAMES_PER_BAND))
    tile = 1.1 if columns <= 10 else 0.8
    page = _Page(max(6.0, _LABEL_WIDTH + columns * (tile + _GAP) + _MARGIN), title, caption, evidence.notice)
    for start in range(0, count, columns):
        page.y += _LINE if start else 0
        frames = range(start, min(start + columns, count))
        _band(page, evidence, {frame: _LABEL_WIDTH + (frame - start) * (tile + _GAP) for frame in frames}, tile)
    return page.cut()


def _band(page: _Page, evidence: Evidence, lefts: dict[int, float], tile: float) -> None:
    def pictures(row: np.ndarray | None, label: str, color: str = palette.INK) -> None:
        if row is not None:
            page.label(label, max(page.picture(row[frame], x, tile) for frame, x in lefts.items()), color)

    def centred(x: float, text: str, color: str, weight: str = "normal") -> None:
        middle = (x + tile / 2, page.y + _LINE / 2)
        page.axes.text(*middle, text, ha="center", va="center", size=8, color=color, weight=weight)

    for frame, x in lefts.items():
        centred(x, _frame_name(evidence, frame), palette.MUTED)
    page.y += _LINE
    pictures(evidence.original, "Frames")
    for frame, x in lefts.items():
        page.bar(x, tile, evidence.motion[frame], evidence.keep[frame])
    page.label("Motion mask\n(when)", _BAR_HEIGHT, palette.MOTION)
    for frame, x in lefts.items():
        kept = evidence.keep[frame]
        centred(x, _fate(evidence, frame), palette.MOTION if kept else palette.MUTED, "bold" if kept else "normal")
    page.label("", _LINE)
    pictures(evidence.overlay, "Appearance\nmask (where)", palette.APPEARANCE)
    pictures(evidence.as_seen, "As the model\nsaw it")


def _moment(evidence: Evidence, now: int, title: str, caption: str) -> Image.Image:
    """One frame of the GIF."""
    in_force = evidence.overlay[evidence.sources]  # the faded, frozen frames would flash
    rows = {"Original": evidence.original, "Appearance mask": in_force, "As the model saw it": evidence.as_seen}
    tile = 2.24
    width = 3 * tile + 2 * _GAP
    page = _Page(width + 2 * _MARGIN, title, caption, evidence.notice)
    shown = [(name, row[now]) for name, row in rows.items() if row is not None]
    for column, (name, _) in enumerate(shown):
        page.axes.text(_MARGIN + column * (tile + _GAP), page.y, name, va="top")
    page.y += _LINE
    page.y += max(page.picture(row, _MARGIN + i * (tile + _GAP), tile) for i, (_, row) in enumerate(shown)) + 2 * _GAP
    page.axes.text(_MARGIN, page.y, "Motion mask", va="top", color=palette.MOTION)
    page.axes.text(
        _MARGIN + width, page.y, f"{_frame_name(evidence, now)}: {_fate(evidence, now)}", va="top", ha="right"
    )
    page.y += _LINE
    step = width / len(evidence.keep)
    for frame, (value, kept) in enumerate(zip(evidence.motion, evidence.keep, strict=True)):
        page.bar(_MARGIN + frame * step, 0.94 * step, value, kept)
    page.y += _BAR_HEIGHT + _GAP
    page.axes.add_patch(Rectangle((_MARGIN + now * step, page.y), 0.94 * step, 0.04, color=palette.INK, linewidth=0))
    page.y += _GAP
    canvas = FigureCanvasAgg(page.cut())
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _frame_name(evidence: Evidence, frame: int) -> str:
    return f"t={frame}" if evidence.frame_times is None else f"{frame} · {evidence.frame_times[frame]:.1f} s"


def _fate(evidence: Evidence, frame: int) -> str:
    source = evidence.sources[frame]
    if source == frame:
        return "kept"
    return f"← copy of {source}" if source < frame else f"copy of {source} →"
