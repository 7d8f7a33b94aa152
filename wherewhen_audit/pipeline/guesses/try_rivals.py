"""The step that scores one clip under one rival. It comes in the middle of the screening, so no list has it."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

import pyarrow as pa

from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Settings
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import leading_head
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import ITEM_KEY, Row, step_table

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.guesses.rivals import Rival


class TryRivals(BatchStep["Rival"]):
    name = "rivals"
    title = "Checking what was assumed"
    unit = "passes"
    uses = "classifier"
    table = step_table("rivals", *ITEM_KEY, ("options", pa.string()), ("class_index", pa.int32()))

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        return {"rivals_in": leading_head(record.model.class_names)} | super().settings(config, record)

    def compute(self, batch: Batch[Rival], settings: Settings) -> list[Row]:
        """An item's companion is the rival's view of its clip, if that could be decoded."""
        return [
            {"class_index": answer}
            for rival, items in groupby(batch.items, lambda item: item.task)
            for answer in rival.answers(batch.model, [one.clip for one in items], batch.frames, settings["rivals_in"])
        ]
