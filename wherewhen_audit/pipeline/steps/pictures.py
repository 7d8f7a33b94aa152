"""Keeping the frames of a torch Dataset's example clips, since it is gone when its process ends."""

from __future__ import annotations

import io
from collections.abc import Iterable

import pyarrow as pa

from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Item, RunState, Settings
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.schemas.tables import Row, step_table
from wherewhen_audit.storage.ledger import screened_items

_MOST_OTHER_CLIPS = 500  # with masks, beside the report's examples
_JPEG_QUALITY = 95


class Pictures(BatchStep[list[float]]):
    """An item's task is its signature, as screened."""

    name = "pictures"
    title = "Keeping pictures"
    needs = ("explain",)
    table = step_table("pictures", ("jpeg_frames", pa.list_(pa.binary())), large_columns=("jpeg_frames",))

    def applies_to(self, run: RunState) -> bool:
        return run.config.dataset == TORCH_DATASET

    def rounds(self, run: RunState) -> Iterable[list[Item[list[float]]]]:
        from wherewhen_audit.reports.html.query_tables import pictured_clip_ids

        stored = run.stored_run()
        explained = stored.rows("select clip_id from explanations limit ?", [_MOST_OTHER_CLIPS])
        wanted = pictured_clip_ids(stored) | {row["clip_id"] for row in explained}
        screened = screened_items(run.folder, run.record.current["screen"])
        return [[Item(c, screened[c.clip_id]["item_signature"]) for c in run.plan if c.clip_id in wanted]]

    def compute(self, batch: Batch[list[float]], settings: Settings) -> list[Row]:
        from PIL import Image

        from wherewhen_audit.datasets.torch_items import signature
        from wherewhen_audit.models.videos import as_frames
        from wherewhen_audit.schemas.signatures import same_signature

        rows: list[Row] = []
        for item, video in zip(batch.items, batch.video, strict=True):
            # A mask must not be drawn on other frames than it was made for.
            is_same = same_signature(signature(video), item.task)
            files = []
            for frame in as_frames(video) if is_same else ():
                files.append(io.BytesIO())
                Image.fromarray(frame).save(files[-1], "jpeg", quality=_JPEG_QUALITY, subsampling=0)
            rows.append({"jpeg_frames": [file.getvalue() for file in files]})
        return rows
