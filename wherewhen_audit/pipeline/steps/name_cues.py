"""Naming a proven background or object in a few words. The name is an image-text model's guess, and proves nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.segmenters.phrases import PHRASES
from wherewhen_audit.models.segmenters.repositories import NAMER, how_to_copy
from wherewhen_audit.pipeline.steps.cue_items import cue_keys
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Item, RunState, Settings
from wherewhen_audit.pipeline.steps.trial import IN_FORCE, proposed_cues
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.segments import MOTION, has_part
from wherewhen_audit.schemas.tables import ITEM_KEY, Row, floats, step_table
from wherewhen_audit.storage.ledger import stored_segments

if TYPE_CHECKING:
    import torch

    from wherewhen_audit.models.segmenters.namer import Namer

_OWN_PICTURES, _OTHER_PICTURES = 8, 12
_PROVEN = "select proposal_id, name from cue_findings where can_be_named and passed and outcome <> 'undecided'"


@dataclass(frozen=True)
class Naming:
    part: str
    own_clips: int  # the item's first
    folder: Path | None = None  # of the namer, on the driver
    segments: dict[str, Row] = field(default_factory=dict)


class NameCues(BatchStep[Naming]):
    name = "names"
    title = "Naming cues"
    needs = ("trial",)
    uses = "segmenter"
    unit = "cues"
    batch_size = 1
    table = step_table(
        "names",
        *ITEM_KEY,
        *((column, pa.string()) for column in ("proposal_id", "name", "phrase", "best_phrase")),
        *floats("lead"),
        in_force=IN_FORCE,
    )

    def applies_to(self, run: RunState) -> bool:
        from wherewhen_audit.models.segmenters.segmenter import SMALLEST_SIDE_PIXELS

        choice, is_large = run.record.segmenter, min(run.record.model.sampling.frame_size) >= SMALLEST_SIDE_PIXELS
        if choice is None or "propose" not in run.record.current:
            return False
        return bool(run.config.phrases) or (is_large and (choice.used != MOTION or choice.reason == "all_given"))

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        from wherewhen_audit.pipeline.inputs.phrases import read_phrases

        phrases = dict.fromkeys(PHRASES, read_phrases(config.phrases)) if config.phrases else PHRASES
        return {"namer": NAMER, "phrases": phrases} | super().settings(config, record)

    def rounds(self, run: RunState) -> Iterable[list[Item[Naming]]]:
        from wherewhen_audit.models.families.huggingface import locate_repository

        if not (proven := run.stored_run().rows(_PROVEN)):
            return []
        clips, segments = {clip.clip_id: clip for clip in run.screened_clips()}, stored_segments(run.folder, run.record)

        def with_part(clip_ids: Iterable[str], part: str | None, most: int) -> list[Clip]:
            found = (clips[one] for one in clip_ids if one in clips and has_part(segments, one, part))
            return list({clip.source_group: clip for clip in found}.values())[:most]

        cues, items = proposed_cues(run)[1], []
        for key, cue in ((key, cues[key]) for row in proven if (key := (row["proposal_id"], row["name"])) in cues):
            own, others = (
                with_part(cue.sample[side], cue.kind.swaps, most)
                for side, most in ((False, _OWN_PICTURES), (True, _OTHER_PICTURES))
            )
            if own and others:
                items.append(Item(own[0], Naming(str(cue.kind.swaps), len(own)), cue_keys(*key), (*own[1:], *others)))
        done = {row["item_id"] for row in run.stored_run().rows("from latest_names where error is null")}
        try:
            folder = locate_repository(NAMER) if {item.item_id for item in items} - done else None
        except AuditError:
            lack = "the model that names them is not in the cache, and could not be downloaded"
            run.progress.note(f"Backgrounds and objects get no names: {lack}. {how_to_copy(NAMER)}")
            return []
        return [[replace(item, task=replace(item.task, folder=folder)) for item in items]]

    def furnish(self, run: RunState, items: list[Item[Naming]]) -> Iterator[Item[Naming]]:
        for item in items:
            segments = stored_segments(run.folder, run.record, [clip.clip_id for clip in item.clips])
            yield replace(item, task=replace(item.task, segments=segments))

    def load(self, task: Naming, device: torch.device) -> Namer:
        from wherewhen_audit.models.families.huggingface import locate_repository
        from wherewhen_audit.models.segmenters.namer import Namer

        return Namer(task.folder if task.folder and task.folder.is_dir() else locate_repository(NAMER)).to(device)

    def feed(self, batch: Batch[Naming], settings: Settings) -> np.ndarray:
        from wherewhen_audit.cues.backdrop import close_up_of_object, empty_scene

        [item] = batch.items
        pictured = empty_scene if item.task.part == "scene" else close_up_of_object
        return np.stack([pictured(batch.shot(clip, item.task.segments)).numpy() for clip in item.clips])

    def compute(self, batch: Batch[Naming], settings: Settings) -> list[Row]:
        import torch

        [item] = batch.items
        pictures, count = torch.tensor(batch.fed), item.task.own_clips
        found = batch.networks(pictures[:count], pictures[count:], settings["phrases"][item.task.part])
        return [dict(zip(("phrase", "best_phrase", "lead"), found, strict=True))]
