"""Segmenting: where the actor is, and what it handles, in the clips that swaps and masks need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import ClipError
from wherewhen_audit.pipeline.steps.cue_sample import class_samples, first_of_each_class, labels_of
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Item, Model, RunState, Settings
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.cue_records import FIRST_CUE_CLIPS
from wherewhen_audit.schemas.model_card import leading_head
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.segments import MOTION, ObjectOnly, Segments
from wherewhen_audit.schemas.tables import Row, floats, step_table
from wherewhen_audit.storage.ledger import clips_with_same_frames, stored_rows, stored_segments

if TYPE_CHECKING:
    import torch

    from wherewhen_audit.datasets.given_masks import GivenMasks
    from wherewhen_audit.models.segmenters.segmenter import Segmenter, SegmenterFiles

_COLUMNS = [
    ("found_by", pa.string()),
    ("parts", pa.list_(pa.string())),  # that a swap can take; none if no actor was found
    *floats("actor_area", "object_area"),
    ("masks", pa.binary()),
]


@dataclass(frozen=True)
class Segmenting:
    files: SegmenterFiles | None  # None for `motion`
    given: GivenMasks
    found: Row | None = None  # by another run, in the same pixels


class Segment(BatchStep[Segmenting]):
    name = "segment"
    title = "Segmenting"
    uses = "segmenter"
    batch_size = 4
    table = step_table("segment", *_COLUMNS, opaque_columns=("masks",))

    def applies_to(self, run: RunState) -> bool:
        return _has_swaps(run) or (run.config.wants_masks and not (_must_keep_choice(run) and _asks_for_another(run)))

    def choose(self, run: RunState) -> None:
        from wherewhen_audit.pipeline.inputs.segmenter_choice import choose_segmenter

        if _must_keep_choice(run):
            if run.config.wants_masks and _asks_for_another(run):
                run.progress.note(
                    "The run's findings rest on another segmenter, or on other masks of yours. They are kept, so new "
                    "masks get no shares until the command is repeated without --skip-cues."
                )
        elif self.applies_to(run):
            earlier = run.record.current_settings(self.name)
            run.record.segmenter, notes = choose_segmenter(
                run.config, run.inputs, run.record.segmenter, run.screened_clips(), run.frames_of, run.progress.waiting
            )
            for note in notes:
                run.progress.note(note)
            run.record.notes += notes
            if run.record.proposals and earlier not in ({}, self.settings(run.config, run.record)):
                run.progress.note("The segmenter or the given masks have changed, so the cues are tried again.")
                own = {one.source for one in run.record.suspicions if not one.only_in}  # the user's need no segments
                run.record.proposals = [one for one in run.record.proposals if one.source in own]

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        choice = record.segmenter
        assert choice is not None
        return {"segmenter": choice.sha256 or choice.used, "given": choice.given_sha256} | super().settings(
            config, record
        )

    def rounds(self, run: RunState) -> Iterable[list[Item[Segmenting]]]:
        """Trials ask for more as their samples grow."""
        first = {clip.clip_id for clip in first_segmented(run)} if _has_swaps(run) else set()
        stored = stored_segments(run.folder, run.record)
        clips = [clip for clip in run.screened_clips() if clip.clip_id in first or clip.clip_id in stored]
        run.keep_frames({clip.clip_id for clip in clips})
        return [self.items(run, clips)]

    def items(self, run: RunState, clips: list[Clip]) -> list[Item[Segmenting]]:
        task = Segmenting(None, run.inputs.given_masks)
        return [Item(clip, task) for clip in sorted(clips, key=lambda clip: (clip.path, clip.clip_id))]

    def furnish(self, run: RunState, items: list[Item[Segmenting]]) -> Iterator[Item[Segmenting]]:
        """The same pixels have the same segments whatever the model, so those of `--cues-from` are taken over."""
        from wherewhen_audit.models.segmenters.segmenter import locate_segmenter

        choice = run.record.segmenter
        assert choice is not None
        found: dict[str, Row] = {}
        if run.config.cues_from:
            first = run.folder.at(run.config.cues_from)
            same = clips_with_same_frames(first, run.folder, run.record)
            columns = ["clip_id", "error", *(name for name, _ in _COLUMNS)]
            rows = stored_rows(first, self.name, run.record.current[self.name], columns, clip_id=same)
            found = {row["clip_id"]: row for row in rows if row["error"] is None}
        is_needed = choice.used != MOTION and any(item.clip.clip_id not in found for item in items)
        files = locate_segmenter(choice.used) if is_needed else None
        for item in items:
            yield replace(item, task=replace(item.task, files=files, found=found.get(item.clip.clip_id)))

    def load(self, task: Segmenting, device: torch.device) -> Segmenter | None:
        return task.files.load(device) if task.files else None

    def uses_under(self, settings: Settings) -> Model | None:
        return None if settings["segmenter"] == MOTION else self.uses

    def feed(self, batch: Batch[Segmenting], settings: Settings) -> list[Row | Segments | None]:
        """For each item: its row if that needs no network, or else whatever masks the user gives."""
        from wherewhen_audit.pipeline.inputs.segmenting import segmented

        fed: list[Row | Segments | None] = []
        for item, known in zip(batch.items, batch.known, strict=True):
            try:
                given = item.task.found or item.task.given.of(item.clip, known)
            except ClipError as error:
                given = {"error_kind": error.kind, "error": str(error)}
            if isinstance(given, Segments) and not isinstance(given, ObjectOnly):
                given = segmented(batch.shot(item.clip), given, None)
            fed.append(given)
        return fed

    def compute(self, batch: Batch[Segmenting], settings: Settings) -> list[Row]:
        from wherewhen_audit.pipeline.inputs.segmenting import segmented

        return [
            fed if isinstance(fed, dict) else segmented(batch.shot(item.clip), fed, batch.networks)
            for item, fed in zip(batch.items, batch.fed, strict=True)
        ]


def _has_swaps(run: RunState) -> bool:
    """Another run's cues may be swaps too."""
    given = (one.only_in for one in run.record.suspicions if not one.is_withdrawn)
    return not run.config.skip_cues or bool(run.config.cues_from) or any(given)


def _must_keep_choice(run: RunState) -> bool:
    """Another segmenter would cost the run its findings, and this command would not make them again."""
    return bool(run.record.segmenter and run.record.proposals) and not _has_swaps(run)


def _asks_for_another(run: RunState) -> bool:
    earlier, asked = run.record.segmenter, (run.config.segmenter.lower(), run.inputs.given_masks.sha256)
    return earlier is not None and (earlier.asked.lower(), earlier.given_sha256) != asked


def first_segmented(run: RunState) -> list[Clip]:
    """Those that the first round of trials meets. Their number grows with the classes, and not with the dataset."""
    card, clips = run.record.model, run.screened_clips()
    first = first_of_each_class(labels_of(clips, card.multi_label_heads)[leading_head(card.class_names)])
    for sample in class_samples(clips, card.class_names, card.multi_label_heads):
        first += (*sample.all_own[:FIRST_CUE_CLIPS], *sample.all_others[:FIRST_CUE_CLIPS])
    return list({clip.clip_id: clip for clip in first}.values())
