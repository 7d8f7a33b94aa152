"""Confirming: the explained clips of chosen classes, edited where their masks point."""

from __future__ import annotations

import random
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.steps.rows import head_rows, non_finite
from wherewhen_audit.pipeline.steps.stage import Batch, Item, Settings, Setup, Stage
from wherewhen_audit.queries.class_lookup import ClassKey
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.mask_codec import APPEARANCE_COLUMNS, decode_appearance
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row, floats, stage_table, structs
from wherewhen_audit.storage.ledger import latest_outcomes, predicted_classes, stored_rows, succeeded

if TYPE_CHECKING:
    from wherewhen_audit.models.speedups.tuning import TunedModel
    from wherewhen_audit.pipeline.session import Session

_TABLE = stage_table(
    "confirm",
    ("donor_clip_ids", pa.list_(pa.string())),  # clips of other classes
    *floats("region_area"),
    (
        "edits",  # by head: the probability of the clip's predicted class, averaged over donors
        structs(
            ("head", pa.string()),
            ("class_index", pa.int32()),
            *floats("intact_probability", "erased_probability", "erased_control_probability"),
            *floats("donor_probability", "pasted_probability", "pasted_control_probability"),
        ),
    ),
)
_DONORS = 2


class Confirm(Stage):
    table = _TABLE
    title = "Confirming"
    unrecorded = MappingProxyType({"revision": 1, "control_candidates": 8})

    def __init__(self, classes: Collection[ClassKey] = ()) -> None:
        self.classes = sorted(classes)

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        from wherewhen_audit.method.cues import confirmation

        return {
            "donors": _DONORS,
            "margin_share": confirmation.MARGIN_SHARE,
            "control_candidates": confirmation.CONTROL_CANDIDATES,
            "masks": record.current["explain"],
        } | super().settings(config, record)

    def is_in_run(self, config: RunConfig) -> bool:
        return False

    def choose(self, session: Session, setups: Sequence[Setup]) -> list[Item]:
        folder, record = session.folder, session.record
        predicted = {head: predicted_classes(folder, record, head) for head in {head for head, _ in self.classes}}
        present = [clip for clip in session.plan if clip.clip_id not in session.inputs.dataset.absent_clip_ids]
        explained = succeeded(latest_outcomes(folder, "explain", record.current["explain"]))
        items: dict[str, Item] = {}
        for head, name in self.classes:
            others = [
                clip for clip in present if name not in (clip.labels.get(head), predicted[head].get(clip.clip_id, name))
            ]
            for clip in session.plan if others else []:
                if clip.clip_id in explained and clip.labels.get(head) == name == predicted[head].get(clip.clip_id):
                    items.setdefault(clip.clip_id, Item(clip, _draw_donors(clip, others)))
        return list(items.values())

    def furnish(self, session: Session, items: list[Item]) -> Iterator[Item]:
        waiting = {item.clip.clip_id: item for item in items}
        for row in stored_rows(session.folder, "explain", session.record.current["explain"], APPEARANCE_COLUMNS):
            if row["error"] is None and (item := waiting.pop(row["clip_id"], None)):
                yield replace(item, earlier_row=row)

    def compute(self, model: TunedModel, batch: Batch, settings: Settings) -> list[Row]:
        import torch

        from wherewhen_audit.method.cues.confirmation import edit_probabilities, masked_region

        masks, size = [item.earlier_row or {} for item in batch.items], (batch.video.shape[3], batch.video.shape[4])
        appearance = torch.from_numpy(np.stack([decode_appearance(row, size) for row in masks]))
        region = masked_region(appearance, torch.tensor([row["keep"] for row in masks])).to(batch.video.device)
        seeds = [zlib.crc32(item.clip.clip_id.encode()) for item in batch.items]
        edits = edit_probabilities(model.exact, batch.video, region, batch.companions, seeds)
        finite = torch.stack([value.isfinite() for head in edits.values() for value in head.values()]).all(0).tolist()
        areas = region.mean((1, 2)).tolist()
        return [
            {"donor_clip_ids": [donor.clip_id for donor in item.companions]}
            | ({"region_area": area, "edits": heads} if is_finite else non_finite("output"))
            for item, area, heads, is_finite in zip(batch.items, areas, head_rows(edits), finite, strict=True)
        ]


def _draw_donors(clip: Clip, others: list[Clip]) -> tuple[Clip, ...]:
    """`others` are screened clips that neither belong to the class nor are taken for it."""
    generator = random.Random(clip.clip_id)
    return tuple(generator.sample(others, _DONORS) if len(others) >= _DONORS else generator.choices(others, k=_DONORS))
