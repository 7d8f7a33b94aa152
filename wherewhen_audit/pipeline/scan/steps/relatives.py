"""The survey of which clips are related, and of the groups that this makes."""

from __future__ import annotations

import pyarrow as pa

from wherewhen_audit.pipeline.scan.steps.embed import stored_looks
from wherewhen_audit.pipeline.steps.step import RunState, Survey
from wherewhen_audit.schemas.tables import Row, floats, structs

_LINKS = structs(("other_clip_id", pa.string()), *floats("similarity"), ("basis", pa.string()))


class Relatives(Survey):
    name = "relatives"
    title = "Finding related clips"
    schema = pa.schema(
        [
            ("clip_id", pa.string()),
            ("inferred_group", pa.string()),
            ("links", _LINKS),
            ("cards", pa.list_(pa.int32())),  # the card that each frame shows, or -1
            ("is_compared", pa.bool_()),  # false if it has only cards and blank frames
        ]
    )
    revision = 2

    def compute(self, run: RunState) -> list[Row]:
        from wherewhen_audit.method.scanning import relatives
        from wherewhen_audit.method.scanning.cards import NO_CARD, find_cards

        clips = sorted(run.screened_clips(), key=lambda clip: clip.clip_id)
        ids, groups = [clip.clip_id for clip in clips], [clip.source_group for clip in clips]
        looks, _ = stored_looks(run, ids)
        cards = find_cards(looks.motion, looks.is_blank)
        is_footage = (cards == NO_CARD) & ~looks.is_blank
        features = relatives.features_of(looks, is_footage)
        links = relatives.find_links(looks, is_footage, features, [repr(sorted(clip.labels.items())) for clip in clips])
        links += relatives.links_within_groups(features, groups, [clip.metadata["split"] for clip in clips])
        columns = (relatives.connected(links, groups), cards.tolist(), features.any(1).tolist())
        rows: list[Row] = [
            {"clip_id": clip_id, "inferred_group": groups[first], "links": [], "cards": own, "is_compared": is_compared}
            for clip_id, first, own, is_compared in zip(ids, *columns, strict=True)
        ]
        for clip, other, similarity, basis in links:
            rows[clip]["links"].append({"other_clip_id": ids[other], "similarity": similarity, "basis": basis})
        return rows
