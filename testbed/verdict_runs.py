"""Stored runs with simulated scores, for the benchmarks of the verdicts. No model and no video."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.schemas.model_card import ModelCard, Sampling
from wherewhen_audit.schemas.run_record import DatasetRecord, RunRecord

VARIANTS = {"intact": 1, "still": 3, "blurred_still": 1, "reversed": 1, "shuffled": 2}
HEAD = "action"


def class_name(index: int) -> str:
    return f"class-{index:04}"


def begin_run(location: Path, labels: Sequence[int], groups: Sequence[int], classes: int) -> None:
    names = {HEAD: [class_name(index) for index in range(classes)]}
    dataset = DatasetRecord(name="manifest", split=None, root="", annotations_sha256="", annotated_clips=len(labels))
    model = ModelCard("simulated", "user", "", Sampling(8, 32, 32), {HEAD: classes}, names)
    folder = run_folder(location)
    folder.write_record(RunRecord(dataset=dataset, model=model, settings={"only": {}}, current={"screen": "only"}))
    folder.write_plan(
        Clip(str(number), f"{number}.mp4", str(group), {HEAD: class_name(label)})
        for number, (label, group) in enumerate(zip(labels, groups, strict=True))
    )


def store_scores(location: Path, first_clip: int, logits: Mapping[str, np.ndarray]) -> None:
    """`logits[probe]` is (clips, variants, classes). Builds whole columns: row by row would take minutes."""
    values = np.concatenate(list(logits.values()), axis=1, dtype=np.float32)
    clips, entries, classes = values.shape
    keys = [(probe, variant) for probe, array in logits.items() for variant in range(array.shape[1])]
    scores = {
        "head": [HEAD] * (clips * entries),
        "probe": [probe for probe, _ in keys] * clips,
        "variant": [variant for _, variant in keys] * clips,
        "logits": _lists(pa.array(values.ravel()), classes),
    }
    intact = logits["intact"][:, 0]
    probability = 1 / np.exp(intact - intact.max(1, keepdims=True)).sum(1)
    predictions = {"head": [HEAD] * clips, "class_index": intact.argmax(1), "probability": probability}
    columns = {name: pa.nulls(clips) for name in Screen.table.schema.names} | {
        "clip_id": [str(first_clip + number) for number in range(clips)],
        "settings_hash": ["only"] * clips,
        "attempt": [0] * clips,
        "predictions": _lists(pa.record_batch(predictions).to_struct_array(), 1),
        "scores": _lists(pa.record_batch(scores).to_struct_array(), entries),
    }
    folder = run_folder(location)
    number = folder.next_commit_number("screen")
    folder.write_part("screen", pa.table(columns).cast(Screen.table.schema), number, number)


def _lists(values: pa.Array, length: int) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, length, dtype=np.int32), values)
