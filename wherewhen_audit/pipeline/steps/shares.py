"""How much of each mask lies on the actor, on what it handles, and on the scene. It needs no model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from wherewhen_audit.pipeline.steps.segment import Segment
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Item, RunState, Settings
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.mask_codec import CROP, decode_appearance
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.segments import Segments
from wherewhen_audit.schemas.tables import Row, floats, step_table, structs
from wherewhen_audit.storage.ledger import clips_done, stored_appearances, stored_segments

_CLIPS_IN_MEMORY = 1024
# DINOv2's outlines spill over a person's edge, where masks are strong. On JHMDB's tuning classes that put 0.05 too much
# on the actor, and nothing once this share of the frame's side was trimmed off.
_RIM_SHARE = 1 / 112
_OF_CURRENT_MASKS_AND_SEGMENTS = """settings_hash in (
    select settings_hash from stored_settings
    where (settings::json ->> 'masks', settings::json ->> 'segments') = (
        select (max(settings_hash) filter (current_in = 'explain'), max(settings_hash) filter (current_in = 'segment'))
        from stored_settings
    )
)"""


class Shares(BatchStep[Row]):
    name = "shares"
    title = "Locating masks"
    needs = ("explain", "segment")
    batch_size = 16
    table = step_table(
        "shares",
        ("regions", structs(("region", pa.string()), *floats("share", "area"))),  # empty if no actor was found
        CROP,  # which the screening of formats 1 and 2 did not store
        in_force=_OF_CURRENT_MASKS_AND_SEGMENTS,
    )

    def applies_to(self, run: RunState) -> bool:
        return Segment().applies_to(run)

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        rows = {"masks": record.current["explain"], "segments": record.current["segment"]}
        is_coarse = record.segmenter is not None and len(record.segmenter.short_names) == 1
        return rows | {"rim_share": _RIM_SHARE * is_coarse} | super().settings(config, record)

    def rounds(self, run: RunState) -> Iterable[list[Item[Row]]]:
        """A clip that fails to be segmented gets no row, so that it is measured once that has been mended."""
        explained = clips_done(run.folder, run.record, "explain")
        clips = [clip for clip in run.screened_clips() if clip.clip_id in explained]
        segments = stored_segments(run.folder, run.record)
        if new := [clip for clip in clips if clip.clip_id not in segments]:
            run.supply(Segment(), Segment().items(run, new))
            segments = stored_segments(run.folder, run.record)
        return [[Item(clip, {}) for clip in clips if segments[clip.clip_id]["error"] is None]]

    def furnish(self, run: RunState, items: list[Item[Row]]) -> Iterator[Item[Row]]:
        for start in range(0, len(items), _CLIPS_IN_MEMORY):
            some = items[start : start + _CLIPS_IN_MEMORY]
            ids = [item.clip.clip_id for item in some]
            masks, segments = (read(run.folder, run.record, ids) for read in (stored_appearances, stored_segments))
            yield from (replace(item, task=masks[one] | segments[one]) for item, one in zip(some, ids, strict=True))

    def compute(self, batch: Batch[Row], settings: Settings) -> list[Row]:
        shape = batch.frames[batch.items[0].clip.clip_id].shape[:3]
        return [{"regions": _regions(item.task, shape, settings["rim_share"])} for item in batch.items]


def _regions(stored: Row, shape: tuple[int, ...], rim_share: float) -> list[Row]:
    """On the kept frames, which are all that the masked clip shows."""
    from scipy import ndimage

    keep = np.array(stored["keep"])
    mask = decode_appearance(stored, (shape[1], shape[2]))[keep].astype(np.float64)
    # A scene with no actor is the user's word that there is none.
    if not {"actor", "scene"}.intersection(stored["parts"]) or not mask.any():
        return []
    segments = Segments.from_bytes(stored["masks"], shape)
    actor, held = segments.actor[keep] > 0, segments.object[keep] > 0
    if stored["found_by"] == "network":
        rim_pixels = round(rim_share * np.sqrt(shape[1] * shape[2]))
        inner = ndimage.minimum_filter(actor | held, 2 * rim_pixels + 1, axes=(1, 2))
        actor, held = actor & inner, held & inner
    regions = {"actor": actor, "object": held & ~actor, "scene": ~(actor | held)}
    return [
        {"region": name, "share": mask[inside].sum() / mask.sum(), "area": inside.mean()}
        for name, inside in regions.items()
    ]
