"""A cue at work, as its test stored it: a clip that lost it and a clip that gained it, each before and after."""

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
    query = "select cue_id, head, pictures from cue_evidence where list_contains(?::varchar[], cue_id)"
    return {
        row["cue_id"]: [
            Reel(
                shown["jpeg"],
                picture["frames"],
                picture["clip_id"],
                caption,
                run.record.model.class_names[row["head"]][shown["class_index"]],
                shown["probability"],
            )
            for picture in row["pictures"]
            for shown, caption in zip(
                (picture["intact"], picture["edited"]), _CAPTIONS[picture["is_added"]], strict=True
            )
        ]
        for row in (run.rows(query, [cue_ids[:MOST_PICTURED_CUES]]) if cue_ids else ())
    }
