"""A cue at work, as its test stored it: a clip that lost it and a clip that gained it, each before and after."""

from collections import defaultdict
from dataclasses import dataclass

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.tables import Row

MOST_PICTURED_CUES = 30
_MOST_PICTURED_ERRORS = 6
# Each cue has a turn before any has a second.
_ERROR_EXAMPLES = """
    select error_reels.*, class_name, description from error_reels join error_shares using (cue_id)
    order by row_number() over (partition by cue_id order by edit desc, clip_id), share desc, cue_id limit ?
"""
_CAPTIONS = {False: ("Its own clip", "Without the cue"), True: ("Another class", "With the cue")}


@dataclass(frozen=True)
class Reel:
    jpeg: bytes  # the frames, side by side
    frames: int
    clip_id: str
    caption: str
    answer: str  # the model's
    probability: float | None
    draw: int = 0  # these two say which swap of the clip it is
    donor_clip_id: str | None = None


def cue_reels(run: StoredRun, cue_ids: list[str]) -> dict[str, list[Reel]]:
    query = "from cue_reels where list_contains(?::varchar[], cue_id) order by is_added"
    reels = defaultdict(list)
    for row in run.rows(query, [cue_ids[:MOST_PICTURED_CUES]]) if cue_ids else ():
        for side, caption in zip(("intact", "edited"), _CAPTIONS[row["is_added"]], strict=True):
            shown = row["reel"][side]
            answer = run.record.model.class_names[row["head"]][shown["class_index"]]
            probability = shown["probability"] if run.record.model.has_scores else None
            about = (row["clip_id"], caption, answer, probability, row["draw"] or 0, row["donor_clip_id"])
            reels[row["cue_id"]].append(Reel(shown["jpeg"], row["reel"]["frames"], *about))
    return dict(reels)


def error_examples(run: StoredRun) -> list[Row]:
    """Each with its `reels`: intact, edited, and under the control."""
    examples = run.rows(_ERROR_EXAMPLES, [_MOST_PICTURED_ERRORS])
    for row in examples:
        stored, edit = row.pop("error_reel"), _CAPTIONS[row["edit"] == "added"][1]
        sides = {"intact": ("Intact", "predicted"), "edited": (edit, "label"), "control": ("Control", "control_answer")}
        row["reels"] = [
            Reel(stored[f"{side}_jpeg"], stored["frames"], row["clip_id"], caption, row[answer], None)
            for side, (caption, answer) in sides.items()
        ]
    return examples
