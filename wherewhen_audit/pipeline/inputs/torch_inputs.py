"""What a few items of a torch Dataset say about it. No pass is made for its labels: they come with the screening."""

import hashlib
import json
import random
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import torch

from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.given_masks import GivenMasks, masks_of_items
from wherewhen_audit.datasets.item_masks import mask_columns
from wherewhen_audit.datasets.torch_items import RawItem, TorchItems
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.models.alignment import Alignment, GuessedOrder
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.labels import match_names, unknown_labels_error
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.pipeline.inputs.item_labels import ItemLabels, by_head, has_several, is_one_hot
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import AS_GIVEN, ModelCard, Sampling, as_size, sides
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.schemas.signatures import same_signature

NO_GROUPS = "gives no source groups, so only clips of a class that look much alike count as one recording."
_SAMPLED_ITEMS = 3
_MOST_SAMPLED_ITEMS = 32  # while items fail, or while their labels may yet turn out to be several
_OF_FILES = ("root", "annotations", "split", "fit", "frame_rule", "frame_stride", "visor")


class TorchInputs:
    def __init__(self, dataset: Any, config: RunConfig, *, has_one_shape: bool = True) -> None:
        if isinstance(dataset, torch.utils.data.DataLoader):
            raise AuditError("data is a DataLoader. Give its .dataset: the audit makes its own batches.")
        if isinstance(dataset, torch.utils.data.IterableDataset) or not isinstance(dataset, Sized):
            raise AuditError(
                f"data is a {type(dataset).__name__}. Give a Dataset with __len__ and __getitem__, a DataFrame, a "
                "manifest's path or a dataset's name."
            )
        if not len(dataset):
            raise AuditError("The Dataset has no items.")
        for name in _OF_FILES:
            if getattr(config, name) is not None:
                raise AuditError(f"{name}= is for video files, and a Dataset chooses its own frames. Leave it out.")
        self._config, self._size, self._notes = config, len(dataset), list[str]()
        is_bgr = config.channels == "bgr"
        self.items = TorchItems(dataset, config.layout or "CTHW", config.mean, config.std, is_bgr)
        self.sample = self._sample(has_one_shape)
        grouped = [one for one in self.sample.values() if one.group is not None]
        if grouped and all(one.is_third_its_index for one in grouped):
            self.items = replace(self.items, ends_in_index=True)
            self.sample = {index: replace(item, group=None) for index, item in self.sample.items()}
        self._note_sample()

    def clip_set(self) -> ClipSet:
        dataset, names = self.items.dataset, self.class_names
        clips = [Clip(str(index), f"dataset[{index}]", str(index)) for index in range(self._size)]
        # Where it keeps its labels in the open, a change in any of them shows without a pass.
        listed = [
            _as_list(getattr(one, name, None)) for one in _nested(dataset) for name in ("targets", "labels", "indices")
        ]
        sha256 = hashlib.sha256(json.dumps([self._size, listed], default=str).encode()).hexdigest()
        by_head = {"action": names} if names else {}
        return ClipSet(TORCH_DATASET, None, type(dataset).__name__, clips, by_head, sha256, notes=tuple(self._notes))

    @property
    def class_names(self) -> list[str]:
        """The Dataset's own, in the order of its label numbers."""
        lists = (
            _as_list(getattr(one, "classes", getattr(one, "class_names", None))) for one in _nested(self.items.dataset)
        )
        first, *others = [names for names in lists if names and all(isinstance(name, str) for name in names)] or [[]]
        if differing := next((names for names in others if names != first), None):
            raise AuditError(f"The Dataset's parts number their classes differently: {first} and {differing}.")
        return first

    @property
    def labels(self) -> list[Any]:
        return [item.label for item in self.sample.values()]

    def given_masks(self, sampling: Sampling) -> GivenMasks:
        columns = [mask_columns(item.masks, self.items.clip_shape, index) for index, item in self.sample.items()]
        return masks_of_items(columns, sampling)

    def applied_to(self, given: Given) -> Given:
        frames, height, width = self.items.clip_shape
        size = as_size(height, width)
        for name, found in {"num_frames": frames, "resize": size, "input_size": size}.items():
            if (stated := getattr(given.sampling, name)) is not None and sides(stated) != sides(found):
                raise AuditError(f"{name} is {stated}, but the Dataset's items have {found}. Leave it out.")
        sampling = PartialSampling(frames, size, size, AS_GIVEN)
        labels = {head: [] for label in self.labels if isinstance(label, Mapping) for head in label}  # type: ignore[var-annotated]
        form = replace(given.form, pathways=self.pathways() or given.form.pathways)
        return replace(given, sampling=sampling, form=form, dataset_names=labels or self._heads_of_plain_labels())

    def _heads_of_plain_labels(self) -> dict[str, list[str]]:
        """A pair of labels may be a verb and a noun."""
        is_pair = all(isinstance(label, list) and len(label) == 2 for label in self.labels)
        return {"action": self.class_names} if self.class_names or not is_pair else {}

    def align(self, card: ModelCard) -> tuple[Alignment, bool]:
        """Names for every output, and whether a clip may have several labels."""
        heads, own = list(card.class_counts), self.class_names
        if len(heads) > 1 and not all(isinstance(label, Mapping | list | None) for label in self.labels):
            has_numbered_groups = all((item.group or "").isdecimal() for item in self.sample.values())
            if has_numbered_groups or not {"verb", "action"} & set(heads):
                raise AuditError(
                    f"The model has the heads {' and '.join(heads)}, and an item has one label. Give the labels as a "
                    "dict by head, or name the one output that they are for with heads=."
                )
        if own and len(heads) == 1 and not card.class_names and len(own) != card.class_counts[heads[0]]:
            raise AuditError(
                f"The Dataset has {len(own)} classes, and the model has {card.class_counts[heads[0]]} outputs without "
                "names. Give class_names=[...] in the order of its outputs."
            )
        names = {
            head: card.class_names.get(head)
            or (own if len(heads) == 1 and len(own) == count else [str(index) for index in range(count)])
            for head, count in card.class_counts.items()
        }
        alignment = Alignment(self.clip_set().clips, names)
        are_positions = not own and not all(isinstance(label, str) for label in self.labels)
        for head in (head for head in heads if head not in card.class_names):
            alignment.guessed_orders[head] = GuessedOrder(names[head], are_positions=are_positions)
        labels = [by_head(label, heads).get(heads[0]) for label in self.labels]
        is_sigmoid = (card.form or {}).get("output") == "sigmoid" and len(names[heads[0]]) > 2
        is_likely = any(map(has_several, labels)) or (is_sigmoid and any(map(is_one_hot, labels)))
        is_multi_label = self._config.multi_label
        if is_multi_label is None:
            is_multi_label = bool(card.multi_label_heads) or is_likely
            if not is_multi_label and any(map(is_one_hot, labels)):
                alignment.notes.append("Taking each clip to have one label. If some have more, give multi_label=True.")
        return alignment, is_multi_label

    def item_labels(self, card: ModelCard) -> ItemLabels:
        own, [names, *others] = self.class_names, card.class_names.values()
        spelling = {} if others else match_names(own, names)
        is_numbered = not all(isinstance(label, str) for label in self.labels)
        if is_numbered and not others and len(spelling) < len(own):
            raise unknown_labels_error(set(own) - spelling.keys(), len(own), names, "class")
        lists = [by_head(label, list(card.class_names)) for label in self.labels]
        sizes = {len(value) for found in lists for value in found.values() if isinstance(value, list)}
        labels = ItemLabels(card, [spelling[name] for name in own if name in spelling], len(sizes) < 2)
        faults = []
        for index, item in self.sample.items():
            try:
                labels.read(item.label)
            except AuditError as error:
                faults.append(f"dataset[{index}] does not fit the model: {error}.")
        if 2 * len(faults) > len(self.sample):
            raise AuditError(faults[0])
        return labels

    def _sample(self, has_one_shape: bool) -> dict[int, RawItem]:
        sample: dict[int, RawItem] = {}
        errors = []
        for index in random.Random(0).sample(range(self._size), min(self._size, _MOST_SAMPLED_ITEMS)):
            try:
                item = self.items.raw(index)
                frames = self.items.decoded(index, item).frames
            except ClipError as error:
                errors.append(error)
                if len(errors) > 2 * _SAMPLED_ITEMS + len(sample):
                    break
                continue
            is_random = self.items.is_random or item.drew_random_numbers
            shape = frames.shape[:3] if has_one_shape else ()
            sample[index], self.items = item, replace(self.items, clip_shape=shape, is_random=is_random)
            labels = [one.label for one in sample.values()]
            is_in_doubt = self._config.multi_label is None and all(map(is_one_hot, labels))
            if len(sample) >= _SAMPLED_ITEMS and not is_in_doubt:
                break
        if len(errors) > len(sample):
            raise AuditError(str(errors[0])) from errors[0].__cause__
        return sample

    def require_repeatable(self) -> None:
        def signature(index: int, item: RawItem) -> Sequence[float]:
            return self.items.decoded(index, item).columns["item_signature"]

        for index, item in 2 * list(self.sample.items())[:_SAMPLED_ITEMS]:  # a flip is the same every other time
            if not same_signature(signature(index, item), signature(index, self.items.raw(index))):
                raise AuditError(
                    f"dataset[{index}] differs each time it is read, so no result could be repeated. It has random "
                    "transforms that cannot be seeded: they have a generator of their own, or another thread draws "
                    "on theirs. Give the Dataset the transforms that you test with."
                )

    def _note_sample(self) -> None:
        if any(item.drew_random_numbers for item in self.sample.values()):
            self._notes.append(
                "The Dataset draws random numbers, as random transforms do. Each item is seeded by its index, so that "
                "the run resumes, but the scores are those of one draw. Audit with the transforms that you test with."
            )
        if all(item.group is None for item in self.sample.values()):
            self._notes.append(
                f"The Dataset {NO_GROUPS} If several come from one video or person, give items as "
                "(video, label, group), or give a scan of it as groups_from."
            )

    def pathways(self) -> tuple[tuple[int, ...], ...] | None:
        """Each pathway's frames, among those of the longest."""
        clips = [[self.items.clip_axes(index, one) for one in item.pathways] for index, item in self.sample.items()]
        if len(clips[0]) == 1:
            return None
        lengths = [one.shape[1] for one in clips[0]]
        longest, total = lengths.index(max(lengths)), max(lengths)
        found = []
        for position, length in enumerate(lengths):
            step = total // length
            rules = [
                torch.linspace(0, total - 1, length).long(),
                *(torch.arange(length) * step + n for n in range(step)),
            ]
            fitting = [
                rule for rule in rules if all(torch.equal(one[longest][:, rule], one[position]) for one in clips)
            ]
            if not fitting:
                raise AuditError(
                    f"The Dataset's pathway {position} is not an even choice of the frames of its longest. Give one "
                    "clip an item, and make the pathways inside the model."
                )
            found.append(tuple(fitting[0].tolist()))
        return tuple(found)


def _nested(dataset: Any) -> list[Any]:
    """A Dataset, and those that it is a subset or a concatenation of."""
    if isinstance(dataset, torch.utils.data.ConcatDataset):
        return [dataset, *(one for part in dataset.datasets for one in _nested(part))]
    return [dataset, *_nested(dataset.dataset)] if isinstance(dataset, torch.utils.data.Subset) else [dataset]


def _as_list(values: Any) -> list[Any] | None:
    values = values.tolist() if hasattr(values, "tolist") else values
    return list(values) if isinstance(values, list | tuple | range) else None
