"""A cue at work, as its test stored it: a clip that lost it and a clip that gained it, each before and after."""

from collections import defaultdict
from dataclasses import dataclass

from wherewhen_audit.queries.run import StoredRun

MOST_PICTURED_CUES = 30
_CAPTIONS = {False: ("Its own clip", "Without the cue"), True: ("Another class", "With the cue")}


@dataclass(frozen=True)
class Reel:
    jpeg: bytes  # the frames, side by side
    frames: int
    clip_id: str
    caption: str
    answer: str  # the model's
    probability: float


def cue_reels(run: StoredRun, cue_ids: list[str]) -> dict[str, list[Reel]]:
    query = "from cue_reels where list_contains(?::varchar[], cue_id) order by is_added"
    reels = defaultdict(list)
    for row in run.rows(query, [cue_ids[:MOST_PICTURED_CUES]]) if cue_ids else ():
        for side, caption in zip(("intact", "edited"), _CAPTIONS[row["is_added"]], strict=True):
            shown = row["reel"][side]
            answer = run.record.model.class_names[row["head"]][shown["class_index"]]
            reel = Reel(shown["jpeg"], row["reel"]["frames"], row["clip_id"], caption, answer, shown["probability"])
            reels[row["cue_id"]].append(reel)
    return dict(reels)
