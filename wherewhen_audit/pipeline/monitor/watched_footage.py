"""The clips that a monitor edits: those that the run audited, or others, such as a validation set's."""

import json
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

from wherewhen_audit.cues.cue import Cue
from wherewhen_audit.cues.donors import Donors
from wherewhen_audit.cues.shot import Shot, stored_parts
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip, FrameSource
from wherewhen_audit.datasets.given_masks import GivenMasks, masks_in_files
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.stream_reader import is_stream
from wherewhen_audit.datasets.video.decode import VideoFiles
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.models.alignment import SUMMED_NOTE, align
from wherewhen_audit.models.multi_label import align_multi_label
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.item_labels import with_item_groups
from wherewhen_audit.pipeline.inputs.python_call import read_call
from wherewhen_audit.pipeline.inputs.segmenting import segmented
from wherewhen_audit.pipeline.inputs.streams import kept_sample, stream_reader
from wherewhen_audit.pipeline.inputs.torch_inputs import TorchInputs
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.repair.footage import AuditedClips, recorded_options, shots_of
from wherewhen_audit.pipeline.repair.segments import loaded_segmenter
from wherewhen_audit.pipeline.repair.swapper import Swapper
from wherewhen_audit.pipeline.steps.cue_sample import class_samples
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.stored_cues import StoredCue
from wherewhen_audit.schemas.config import DATASET_FORM_OPTIONS
from wherewhen_audit.schemas.model_card import AS_GIVEN, ModelCard, Sampling
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.schemas.segments import MOTION
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.ledger import screened_items

# In turn, so that any first few are spread over the source groups and, where the cue is added, over the classes.
_TRIED = """
    select clip_id, donor_clip_id, control_donor_clip_id
    from cue_trials join (select clip_id, labels from stored_plan) using (clip_id)
    where cue_id = ? and is_added = ?
    order by draw, row_number() over (partition by draw, labels[head], source_group order by md5(clip_id)),
        row_number() over (partition by draw, labels[head] order by md5(source_group), md5(clip_id)), md5(clip_id)
"""
_COMPARED_ITEMS, _ITEMS_A_CLASS, _MOST_READ_ITEMS = 32, 32, 5000
_HELD_SHOTS, _DRAWS = 64, 3


class Turn(NamedTuple):
    clip: Clip
    cue: Cue
    donors: tuple[Clip, ...]  # of a swap, and of its control


@dataclass(frozen=True)
class Footage:
    clips: list[Clip]  # labelled by the model's heads
    shot: Callable[[str], Shot | None]  # None for one that cannot be read
    turns: Callable[[StoredCue, bool], Iterator[Turn]]  # it takes whether the cue is added
    items: TorchInputs | None


@contextmanager
def footage_of(run: StoredRun, data: Any, options: Mapping[str, Any], progress: Progress) -> Iterator[Footage]:
    """`options` override the audit's."""
    is_dataset_run = run.record.dataset.name == TORCH_DATASET
    if data is None and not is_dataset_run:
        yield _audited(run, AuditedClips(run, None, options.get("root")), None)
        return
    if data is None and (data := kept_sample(run.folder)) is None:
        raise AuditError(f"{run.folder.location} was made from a torch Dataset. Give one: run.monitor(dataset).")
    with tempfile.TemporaryDirectory() as scratch:
        stated = recorded_options(run.record, DATASET_FORM_OPTIONS) | dict(options) | {"out": scratch}
        config, live = read_call(None, data, stated)
        if live.dataset is None:
            yield _of_files(run, config.dataset, config.root, config.annotations, config.split)
            return
        if is_stream(data):
            with seeded():
                reader, kept = stream_reader(data, config), kept_sample(run.folder)
                if reader.is_empty:
                    raise AuditError("The stream gives no items. If it is a generator that was read, make it again.")
                is_kept = kept and reader.gives(kept)
                data = kept if is_kept else reader.sampled(Folder(scratch), config.limit)
        items = TorchInputs(data, config)
        items.require_repeatable()
        if is_dataset_run and (audited := _if_audited(run, items)):
            yield _audited(run, audited, items)
        else:
            clips = _labelled_items(run, items, progress)
            yield _other(run, clips, items.items, items.given_masks(_sampling_of(run, items)), items)


def _if_audited(run: StoredRun, items: TorchInputs) -> AuditedClips | None:
    if items.clip_set().annotations_sha256 != run.record.dataset.annotations_sha256:
        return None
    audited = AuditedClips(run, items.items.dataset, None, items.items)
    screened = screened_items(run.folder, run.record.current["screen"])
    with suppress(AuditError):
        clips = list(audited.by_id.values())[:: len(audited.by_id) // _COMPARED_ITEMS + 1]
        if all(audited.read(clip)[1]["item_label"] == screened[clip.clip_id]["item_label"] for clip in clips):
            return audited
    return None


def _of_files(run: StoredRun, name: str, root: str | None, annotations: str | None, split: str | None) -> Footage:
    card = run.record.model
    if card.sampling.frame_rule == AS_GIVEN:
        raise AuditError("This run's Dataset chose its own frames, so give the monitor a Dataset too.")
    dataset = read_dataset(name, root, annotations, split)
    if dataset.annotations_sha256 == run.record.dataset.annotations_sha256:
        return _audited(run, AuditedClips(run, None, dataset.root), None)
    clips = (align_multi_label if card.multi_label_heads else align)(dataset, _own_heads(run)).clips
    present = [clip for clip in clips if clip.clip_id not in dataset.absent_clip_ids]
    masks = masks_in_files(dataset, card.sampling, None, is_whole=False)
    return _other(run, present, VideoFiles(card.sampling), masks, None)


def _audited(run: StoredRun, clips: AuditedClips, items: TorchInputs | None) -> Footage:
    """The run's own trials, with their folds, donors and segments."""
    swapper, by_id = Swapper(run, clips), clips.by_id

    def turns(stored: StoredCue, is_added: bool) -> Iterator[Turn]:
        for row in run.rows(_TRIED, [stored.cue_id, is_added]):
            if all(clip_id in by_id for clip_id in row.values() if clip_id):
                clip, *donors = (by_id[clip_id] for clip_id in row.values() if clip_id)
                if stored.cue.kind.swaps and len(donors) < 2:  # a release drew them from the cue itself
                    donors = _donors(swapper.donors(stored.head, stored.cue.kind.swaps), clip, stored, 0)
                yield Turn(clip, stored.for_clip(clip.clip_id), tuple(donors))

    return Footage(list(by_id.values()), lru_cache(_HELD_SHOTS)(swapper.donor_shot), turns, items)


def _other(
    run: StoredRun, clips: list[Clip], frames: FrameSource, masks: GivenMasks, items: TorchInputs | None
) -> Footage:
    """Trials as an audit of these clips would begin them. A clip is segmented when a swap first needs it."""
    card, by_id = run.record.model, {clip.clip_id: clip for clip in clips}
    samples = {
        (one.head, one.class_name): one for one in class_samples(clips, card.class_names, card.multi_label_heads)
    }
    segments: dict[str, Any] = {}

    @lru_cache(_HELD_SHOTS)
    def shot(clip_id: str) -> Shot | None:
        [read], clip = frames.read([by_id[clip_id]]), by_id[clip_id]
        if not isinstance(read, DecodedClip):
            return None
        whole = Shot(clip_id, clip.source_group, as_video(read.frames))

        def parts(one: Shot) -> Any:
            if clip_id not in segments:
                segments[clip_id] = None
                with suppress(ClipError):  # the user's mask does not fit
                    given = masks.of(clip, {"frame_times": read.frame_times} | read.columns)
                    name = run.record.segmenter.used if run.record.segmenter else MOTION
                    segments[clip_id] = segmented(whole, given, loaded_segmenter(name))
            return stored_parts(segments[clip_id], one)

        return replace(whole, segmenter=parts)

    @cache
    def donors(head: str) -> Donors:
        return Donors((one for one in clips if head in one.labels), lambda one: card.classes_in(head, one.labels[head]))

    def turns(stored: StoredCue, is_added: bool) -> Iterator[Turn]:
        if (sample := samples.get((stored.head, stored.class_name))) is None:
            return
        for draw in range(_DRAWS if stored.cue.kind.swaps else 1):
            for clip in sample.all_others if is_added else sample.all_own:
                given = _donors(donors(stored.head), clip, stored, draw) if stored.cue.kind.swaps else []
                yield Turn(clip, stored.cue, tuple(given))

    return Footage(clips, shot, turns, items)


def _donors(donors: Donors, clip: Clip, stored: StoredCue, draw: int) -> list[Clip]:
    found = donors.of_edit(clip, stored.class_name, draw), donors.of_control(clip, stored.class_name, draw)
    return [one for one in found if one]


def _labelled_items(run: StoredRun, items: TorchInputs, progress: Progress) -> list[Clip]:
    """An item shows its label only when it is read, so random ones are, until every class has enough."""
    card, everyone = _own_heads(run), items.clip_set().clips
    parts = {clip.labels["action"]: clip.labels for clip in summed_actions(run)}
    labels, seen, rows, clips = items.item_labels(card), Counter[tuple[str, str]](), {}, []
    order: Sequence[Clip] = random.Random(0).sample(everyone, min(len(everyone), _MOST_READ_ITEMS))
    for clip, _, columns in shots_of(order, items.items, "Reading labels", progress):
        with suppress(AuditError):  # a class that the model lacks
            own = labels.read(json.loads(columns["item_label"]))
            clips.append(replace(clip, labels=parts.get(own.get("action", ""), own)))
            rows[clip.clip_id] = {"item_group": columns["item_group"]}
            seen.update(own.items())
        if (
            len(seen) >= sum(card.class_counts.values()) - (not card.has_scores) * len(card.class_counts)
            and min(seen.values()) >= _ITEMS_A_CLASS
        ):
            break
    return with_item_groups(clips, rows)


def summed_actions(run: StoredRun) -> list[Clip]:
    """A clip of each action, if the run's verbs and nouns are summed from those."""
    rows = run.rows("from stored_plan where cardinality(labels) = 3") if SUMMED_NOTE in run.record.notes else []
    return list({row["labels"]["action"]: Clip(**row) for row in rows}.values())


def _own_heads(run: StoredRun) -> ModelCard:
    card = run.record.model
    if SUMMED_NOTE not in run.record.notes:
        return card
    names = card.class_names["action"]
    return replace(card, class_names={"action": names}, class_counts={"action": len(names)})


def _sampling_of(run: StoredRun, items: TorchInputs) -> Sampling:
    frames, height, width = items.items.clip_shape
    return replace(run.record.model.sampling, num_frames=frames, input_size=height, input_width=width)
