"""Audits one planted model with the product's own stages and stored format, in this process. Resumable."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from testbed.planted_worlds import Case
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.demo.annotations import annotate
from wherewhen_audit.demo.network import PlantedNet
from wherewhen_audit.demo.render import render
from wherewhen_audit.demo.world import NUM_FRAMES, SIZE_PIXELS
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.fingerprint import network_sha256
from wherewhen_audit.pipeline.steps.stage import SCREEN_SETTINGS, ModelStages, Row, explain_settings
from wherewhen_audit.queries.run import open_run
from wherewhen_audit.schemas.model_card import ModelCard, Sampling
from wherewhen_audit.schemas.run_record import DatasetRecord, RunRecord, settings_hash
from wherewhen_audit.schemas.tables import Stage
from wherewhen_audit.storage.run_folder import RunFolder

CLIPS_PER_BATCH = 16

_TO_EXPLAIN = """
select clip_id from predictions where head <> 'noun'
qualify row_number() over (partition by label order by correct desc, md5(clip_id)) <= ?
"""


@dataclass(frozen=True)
class AuditOptions:
    masks_per_class: int
    one_head: bool  # hide the noun head and the noun labels, as with Kinetics or UCF101


class _VerbAlone(nn.Module):
    def __init__(self, network: PlantedNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, video: Tensor) -> Tensor:
        return self.network(video)["verb"]


def audit(case: Case, network: PlantedNet, options: AuditOptions, runs: Path) -> Path:
    """The run's folder."""
    label_by_head = {"action": "verb"} if options.one_head else {"verb": "verb", "noun": "noun"}
    names = {head: network.class_names[label] for head, label in label_by_head.items()}
    counts = {head: len(head_names) for head, head_names in names.items()}
    sampling = Sampling(NUM_FRAMES, SIZE_PIXELS, SIZE_PIXELS)
    card = ModelCard(case.name, "user", network_sha256(network), sampling, counts, names)
    stages = ModelStages(Classifier(_VerbAlone(network) if options.one_head else network, card).eval(), "cpu")

    scenes = case.scenes()
    clips = [
        Clip(
            row["clip_id"],
            "",
            row["group"],
            {head: row[label] for head, label in label_by_head.items()},
            metadata={"kitchen": row["kitchen"]},
        )
        for row in annotate(case.world, scenes)
    ]
    position = {clip.clip_id: index for index, clip in enumerate(clips)}
    settings = {"screen": SCREEN_SETTINGS, "explain": explain_settings("fast", seed=0)}
    hashes = {stage: settings_hash(values) for stage, values in settings.items()}
    location = runs / "-".join([case.name, *names])
    folder = RunFolder(location)
    dataset = DatasetRecord(name="manifest", split=None, root="", annotations_sha256="", annotated_clips=len(clips))
    by_hash = {hashes[stage]: values for stage, values in settings.items()}
    folder.write_record(RunRecord(dataset=dataset, model=card, settings=by_hash, current=hashes))
    folder.write_plan(clips)

    def complete(stage: Stage, clip_ids: list[str], work: Callable[[np.ndarray, list[str]], list[Row]]) -> None:
        stored = folder.dataset(stage).to_table(columns=["clip_id", "settings_hash"]).to_pylist()
        left = sorted(set(clip_ids) - {row["clip_id"] for row in stored if row["settings_hash"] == hashes[stage]})
        rows = []
        for start in range(0, len(left), CLIPS_PER_BATCH):
            batch = left[start : start + CLIPS_PER_BATCH]
            results = work(render(scenes[np.array([position[clip_id] for clip_id in batch])]), batch)
            key = {"settings_hash": hashes[stage], "attempt": 0}
            rows += [key | {"clip_id": clip_id} | row for clip_id, row in zip(batch, results, strict=True)]
        if rows:
            folder.commit(stage, rows)

    complete("screen", list(position), stages.screen)
    if options.masks_per_class:
        chosen = open_run(location).sql(_TO_EXPLAIN, [options.masks_per_class]).clip_id.tolist()
        complete("explain", chosen, lambda frames, batch: stages.explain(frames, batch, settings["explain"]))
    return location
