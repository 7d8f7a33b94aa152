"""Screening: every clip's logits under every probe."""

from __future__ import annotations

from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from wherewhen_audit.pipeline.steps.rows import head_rows, non_finite
from wherewhen_audit.pipeline.steps.stage import Batch, Settings, Stage
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import FLOATS, Row, stage_table, structs

if TYPE_CHECKING:
    from wherewhen_audit.models.speedups.tuning import TunedModel

_TABLE = stage_table(
    "screen",
    ("frame_times", pa.list_(pa.float64())),
    ("predictions", structs(("head", pa.string()), ("class_index", pa.int32()), ("probability", pa.float32()))),
    ("scores", structs(("head", pa.string()), ("probe", pa.string()), ("variant", pa.int8()), ("logits", FLOATS))),
    large_column="scores",
)


class Screen(Stage):
    table = _TABLE
    title = "Screening"
    unrecorded = MappingProxyType(
        {"revision": 1, "probes": ["intact", "reversed", "still", "shuffled", "blurred_still"]}
    )

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        from wherewhen_audit.method.probes import probe_settings

        return probe_settings() | super().settings(config, record)

    def compute(self, model: TunedModel, batch: Batch, settings: Settings) -> list[Row]:
        from wherewhen_audit.method.probes import screen

        by_probe = screen(model.exact, batch.video)
        scores = [
            ({"head": head, "probe": probe, "variant": variant}, values.cpu().numpy())
            for (probe, variant), logits in by_probe.items()
            for head, values in logits.items()
        ]
        predictions = {
            head: {"class_index": logits.argmax(1), "probability": logits.softmax(1).amax(1)}
            for head, logits in by_probe["intact", 0].items()
        }
        finite = np.all([np.isfinite(values).all(1) for _, values in scores], axis=0)
        return [
            {"predictions": heads, "scores": [key | {"logits": values[clip]} for key, values in scores]}
            if finite[clip]
            else non_finite("output")
            for clip, heads in enumerate(head_rows(predictions))
        ]
