"""The survey of which clips are related, and of the groups that this makes."""

from __future__ import annotations

import pyarrow as pa

from wherewhen_audit.datasets.clips import TRAINING_SPLIT
from wherewhen_audit.pipeline.scan.steps.embed import stored_looks
from wherewhen_audit.pipeline.steps.step import RunState, Survey
from wherewhen_audit.schemas.tables import Row, floats, structs

_LINKS = structs(("other_clip_id", pa.string()), *floats("similarity"), ("basis", pa.string()))


class Relatives(Survey):
    name = "relatives"
    title = "Finding related clips"
    schema = pa.schema([("clip_id", pa.string()), ("inferred_group", pa.string()), ("links", _LINKS)])

    def compute(self, run: RunState) -> list[Row]:
        from wherewhen_audit.method.scanning.relatives import connected, features_of, find_links, links_within_groups

        clips = sorted(run.screened_clips(), key=lambda clip: clip.clip_id)
        ids, groups = [clip.clip_id for clip in clips], [clip.source_group for clip in clips]
        looks, _ = stored_looks(run, ids)
        features = features_of(looks)
        links = find_links(looks, features, [repr(sorted(clip.labels.items())) for clip in clips])
        links += links_within_groups(features, groups, [clip.metadata["split"] == TRAINING_SPLIT for clip in clips])
        rows: list[Row] = [
            {"clip_id": clip_id, "inferred_group": groups[first], "links": []}
            for clip_id, first in zip(ids, connected(links, groups), strict=True)
        ]
        for clip, other, similarity, basis in links:
            rows[clip]["links"].append({"other_clip_id": ids[other], "similarity": similarity, "basis": basis})
        return rows
