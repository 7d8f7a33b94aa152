"""Screening: every clip's logits under every probe."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from wherewhen_audit.pipeline.steps.rows import non_finite
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Settings
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.mask_codec import CROP
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import FLOATS, Row, floats, step_table, structs

if TYPE_CHECKING:
    from torch import Tensor


_TABLE = step_table(
    "screen",
    ("frame_times", pa.list_(pa.float64())),
    CROP,
    ("video_hash", pa.string()),  # by which a moved file is known
    # By which a resume knows that it is the same: see `datasets/video/fingerprint.py`.
    ("content_hash", pa.string()),
    ("video_stamp", pa.string()),
    ("picture_names", pa.list_(pa.string())),
    ("frames_checksum", pa.uint32()),  # by which a later step knows that the scores are those of its frames
    ("palette", pa.binary()),  # by which clips with no group are put into recordings
    ("predictions", structs(("head", pa.string()), ("class_index", pa.int32()), ("probability", pa.float32()))),
    ("scores", structs(("head", pa.string()), ("probe", pa.string()), ("variant", pa.int8()), ("logits", FLOATS))),
    # Of a torch Dataset's item: its label as JSON, its group, and a few means of its pixels.
    ("item_label", pa.string()),
    ("item_group", pa.string()),
    ("item_signature", FLOATS),
    # A scan has these instead of predictions and scores.
    ("file_properties", pa.struct([*floats("width", "height", "rate", "seconds", "bit_rate"), ("codec", pa.string())])),
    ("look", pa.struct([(name, pa.binary()) for name in ("embeddings", "colours", "motion")])),
    ("wrapping", pa.struct([("bars", FLOATS), ("is_blank", pa.list_(pa.bool_()))])),
    ("thumbnail_jpeg", pa.binary()),
    ("thumbnail_frames", pa.int32()),  # side by side in it; one if null
    large_columns=("scores", "look", "thumbnail_jpeg"),
    opaque_columns=("video_stamp", "picture_names", "palette"),
)


class Screen(BatchStep[None]):
    name = "screen"
    title = "Screening"
    needs = ()
    uses = "classifier"
    table = _TABLE

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        from wherewhen_audit.method.probes import probe_settings

        heads, probes = record.model.multi_label_heads, probe_settings(has_scores=record.model.has_scores)
        return probes | ({"multi_label_heads": list(heads)} if heads else {}) | super().settings(config, record)

    def calls_for_each(self, settings: Settings) -> int:
        from wherewhen_audit.method.probes import variants

        return len(variants(2, settings))

    def feed(self, batch: Batch[None], settings: Settings) -> list[Row]:
        from wherewhen_audit.method.scanning.recordings import palettes

        looks = zip(batch.items, palettes(batch.video), strict=True)
        return [{"frames_checksum": batch.checksum(item.clip), "palette": palette} for item, palette in looks]

    def compute(self, batch: Batch[None], settings: Settings) -> list[Row]:
        from wherewhen_audit.method.probes import screen

        on_device = screen(batch.model.exact, batch.video, settings)
        by_probe = {key: {head: one.cpu() for head, one in logits.items()} for key, logits in on_device.items()}
        scores = [
            ({"head": head, "probe": probe, "variant": variant}, values.numpy())
            for (probe, variant), logits in by_probe.items()
            for head, values in logits.items()
        ]
        rows: list[Row] = []
        for clip, signs in enumerate(batch.fed):
            if faulty := [str(key["probe"]) for key, values in scores if not np.isfinite(values[clip]).all()]:
                rows.append(non_finite("output", [] if "intact" in faulty else list(dict.fromkeys(faulty))))
                continue
            predictions = [
                {"head": head} | answer
                for head, logits in by_probe["intact", 0].items()
                for answer in _answers(logits[clip], head in batch.model.multi_label_heads)
            ]
            own = [key | {"logits": values[clip]} for key, values in scores]
            rows.append({"predictions": predictions, "scores": own} | signs)
        return rows


def _answers(logits: Tensor, is_multi_label: bool) -> list[Row]:
    """The top class, and in a multi-label head any others that are present."""
    probabilities, top = logits.sigmoid() if is_multi_label else logits.softmax(0), int(logits.argmax())
    present = (logits > 0).nonzero()[:, 0].tolist() if is_multi_label else []
    return [
        {"class_index": index, "probability": float(probabilities[index])} for index in dict.fromkeys([top, *present])
    ]
