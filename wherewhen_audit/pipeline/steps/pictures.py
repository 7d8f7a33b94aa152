"""Keeping the frames of a torch Dataset's example clips, since it is gone when its process ends."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from wherewhen_audit.pipeline.steps.stage import Batch, Item, Settings, Setup, Stage
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.schemas.tables import Row, stage_table
from wherewhen_audit.storage.ledger import screened_items

if TYPE_CHECKING:
    from wherewhen_audit.models.speedups.tuning import TunedModel
    from wherewhen_audit.pipeline.session import Session

_MOST_OTHER_CLIPS = 500  # with masks, beside the report's examples
_JPEG_QUALITY = 95


class Pictures(Stage):
    table = stage_table("pictures", ("jpeg_frames", pa.list_(pa.binary())), large_columns=("jpeg_frames",))
    title = "Keeping pictures"

    def applies_to(self, config: RunConfig) -> bool:
        return config.dataset == TORCH_DATASET

    def choose(self, session: Session, setups: Sequence[Setup]) -> list[Item]:
        from wherewhen_audit.reports.html.query_tables import pictured_clip_ids

        run = session.stored_run()
        explained = run.rows("select clip_id from explanations limit ?", [_MOST_OTHER_CLIPS])
        wanted = pictured_clip_ids(run) | {row["clip_id"] for row in explained}
        screened = screened_items(session.folder, session.record.current["screen"])
        return [Item(clip, earlier_row=screened[clip.clip_id]) for clip in session.plan if clip.clip_id in wanted]

    def compute(self, model: TunedModel, batch: Batch, settings: Settings) -> list[Row]:
        from PIL import Image

        from wherewhen_audit.datasets.torch_items import same_signature, signature

        rows: list[Row] = []
        for item, video in zip(batch.items, batch.video.cpu(), strict=True):
            # A mask must not be drawn on other frames than it was made for.
            is_same = same_signature(signature(video), (item.earlier_row or {})["item_signature"])
            files = []
            for frame in (video.clamp(0, 1) * 255).round().byte().permute(1, 2, 3, 0).numpy() if is_same else ():
                files.append(io.BytesIO())
                Image.fromarray(frame).save(files[-1], "jpeg", quality=_JPEG_QUALITY, subsampling=0)
            rows.append({"jpeg_frames": [file.getvalue() for file in files]})
        return rows
