"""A cue at work, as its test stored it: a clip that lost it and a clip that gained it, each before and after."""

import io
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.figures.evidence import draw_frames
from wherewhen_audit.schemas.tables import Row

MOST_PICTURED_CUES = 30
_MOST_PICTURED_ERRORS = 6
_REELS = """
    select cue_reels.*, labels[head] as label from cue_reels join stored_plan using (clip_id)
    where list_contains(?::varchar[], cue_id) order by is_added
"""
# Each cue has a turn before any has a second.
_ERROR_EXAMPLES = """
    select error_reels.*, class_name, description from error_reels join error_shares using (cue_id)
    order by row_number() over (partition by cue_id order by edit desc, clip_id), share desc, cue_id limit ?
"""
_EDITED = {False: "Without the cue", True: "With the cue"}


@dataclass(frozen=True)
class Reel:
    jpeg: bytes  # the frames, side by side
    frames: int
    clip_id: str
    caption: str = ""
    answer: str = ""  # the model's
    probability: float | None = None
    label: str | None = None
    draw: int = 0  # these two say which swap of the clip it is
    donor_clip_id: str | None = None
    note: str = ""

    def visible(self, *, whole: bool = False) -> Self:
        """A very dark one is brightened, and says so. Unless `whole`, a third stays, since darkness may be the cue."""
        pixels = np.asarray(Image.open(io.BytesIO(self.jpeg)).convert("RGB"))
        [shown], is_brightened = draw_frames(pixels[None], len(pixels))
        if not is_brightened:
            return self if pixels.any() else replace(self, note="It is all black.")
        stays = (np.arange(pixels.shape[1]) * self.frames / pixels.shape[1] % 1 < 1 / 3) & (not whole)
        Image.fromarray(np.where(stays[:, None], pixels, shown)).save(file := io.BytesIO(), "jpeg", quality=75)
        return replace(self, jpeg=file.getvalue(), note=f"Very dark, so brightened{' on the right' * (not whole)}.")


def cue_reels(run: StoredRun, cue_ids: list[str]) -> dict[str, list[Reel]]:
    reels = defaultdict(list)
    for row in run.rows(_REELS, [cue_ids[:MOST_PICTURED_CUES]]) if cue_ids else ():
        for side, caption in {
            "intact": f"A clip of {row['label'] or 'no class'}",
            "edited": _EDITED[row["is_added"]],
        }.items():
            shown = row["reel"][side]
            answer = run.record.model.class_names[row["head"]][shown["class_index"]]
            probability = shown["probability"] if run.record.model.has_scores else None
            about = (row["clip_id"], caption, answer, probability, row["label"], row["draw"] or 0, row["donor_clip_id"])
            reels[row["cue_id"]].append(Reel(shown["jpeg"], row["reel"]["frames"], *about).visible())
    return dict(reels)


def leading_pair(shortcut: Row, reels: list[Reel]) -> list[Reel]:
    """That of the direction with the larger effect, unless only the other's clip was right before the edit."""
    pairs = [reels[:2], reels[-2:]]
    if (shortcut["recall_lost"] or 0) < (shortcut["others_captured"] or 0):
        pairs.reverse()
    return next((pair for pair in pairs if pair and pair[0].answer == pair[0].label), pairs[0])


def error_examples(run: StoredRun) -> list[Row]:
    """Each with its `reels`: intact, edited, and under the control."""
    examples = run.rows(_ERROR_EXAMPLES, [_MOST_PICTURED_ERRORS])
    for row in examples:
        stored, edit = row.pop("error_reel"), _EDITED[row["edit"] == "added"]
        sides = {"intact": ("Intact", "predicted"), "edited": (edit, "label"), "control": ("Control", "control_answer")}
        row["reels"] = [
            Reel(stored[f"{side}_jpeg"], stored["frames"], row["clip_id"], caption, row[answer]).visible()
            for side, (caption, answer) in sides.items()
        ]
    return examples
