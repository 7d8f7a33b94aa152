"""One clip's answers under each edit, as a table that shows itself with pictures."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.html.pages import rendered, subject_of, write_page
from wherewhen_audit.schemas.mask_codec import StoredMasks
from wherewhen_audit.schemas.tables import Row

_COLUMNS = [
    *("edit", "description", "head", "label", "predicted", "probability", "label_probability", "correct"),
    *("control_predicted", "cue_id"),
]


@dataclass(frozen=True)
class Illustration:
    jpegs: list[bytes | None]  # for each row, its frames side by side
    frames_each: int
    frames: np.ndarray  # the intact clip's, uint8 (T, H, W, 3)
    masks: StoredMasks | None
    masks_note: str


class ClipAnswers(pd.DataFrame):
    """A row for each edit and head. Whatever is derived from it is a plain DataFrame."""

    _metadata: ClassVar[list[str]] = ["sentences", "_page", "_fragment"]
    sentences: list[str]  # what the table comes to
    _page: str
    _fragment: str

    @classmethod
    def of(cls, run: StoredRun, clip_id: str, rows: list[Row], shown: Illustration) -> Self:
        rows = [dict.fromkeys(_COLUMNS) | row for row in rows]
        table = cls(rows, columns=_COLUMNS)
        table.sentences = [*_sentences(rows), *_mask_sentences(shown)]
        values = {
            "clip_id": clip_id,
            "subject": subject_of(run),
            "sentences": table.sentences,
            "rows": [row | {"jpeg": jpeg} for row, jpeg in zip(rows, shown.jpegs, strict=True)],
            "frames": shown.frames_each,
            "masks_png": _masks_png(shown),
        }
        table._page, table._fragment = (rendered(name, run, **values) for name in ("why.html", "why_table.html"))
        return table

    def save(self, file: str | os.PathLike[str]) -> None:
        """As one HTML file."""
        write_page(self._page, Path(file).expanduser())

    def _repr_html_(self) -> str:
        return self._fragment


def _sentences(rows: list[Row]) -> list[str]:
    sentences = []
    for intact in (row for row in rows if row["edit"] == "intact"):
        edits = [
            row for row in rows if row["head"] == intact["head"] and row["predicted"] is not None and row is not intact
        ]
        answer, label = intact["predicted"], intact["label"]
        verdict = (
            ""
            if label is None
            else ", which is right"
            if intact["correct"]
            else f", and the label is {label or 'none'}"
        )
        certainty = "" if intact["probability"] is None else f" ({intact['probability']:.0%})"
        sentences.append(f"The model says {answer or 'none'}{certainty}{verdict}.")
        by_cues = [row for row in edits if row["cue_id"] and row["predicted"] != answer]
        if intact["correct"] is False:
            causes = [row for row in by_cues if row["correct"] and row["control_predicted"] != label]
            sentences += [f"{row['description']}, it is right, and under a control edit it is not." for row in causes]
            sentences += ["No proven cue explains this error."] * (not causes)
        else:
            causes = [row for row in by_cues if row["control_predicted"] == answer]
            sentences += [
                f"{row['description']}, it says {row['predicted'] or 'none'}, and under a control edit it does not."
                for row in causes
            ]
        enough = {"frozen": "one still frame", "actor_alone": "the actor alone", "scene_alone": "the scene alone"}
        if kept := [enough[row["edit"]] for row in edits if row["edit"] in enough and row["predicted"] == answer]:
            sentences.append(f"It gives the same answer for {', and for '.join(kept)}.")
    return sentences


def _mask_sentences(shown: Illustration) -> list[str]:
    if (masks := shown.masks) is None or shown.masks_note:
        return [shown.masks_note] * bool(shown.masks_note)
    kept = ", ".join(f"t={frame}" for frame in np.flatnonzero(masks.keep)) or "none"
    return [
        f"Its masks cover {masks.appearance.mean():.0%} of the picture. Of {len(masks.keep)} frames, they keep {kept}."
    ]


def _masks_png(shown: Illustration) -> bytes | None:
    if (masks := shown.masks) is None:
        return None
    from wherewhen_audit.reports.figures.notebook import mask_pair_png

    return mask_pair_png(masks, shown.frames)
