"""What a few items of a torch Dataset say about it. No pass is made for its labels: they come with the screening."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sized
from dataclasses import replace
from typing import Any

import torch

from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.given_masks import GivenMasks, masks_of_items
from wherewhen_audit.datasets.item_masks import mask_columns
from wherewhen_audit.datasets.item_parts import FILE_GROUP, ItemKeys
from wherewhen_audit.datasets.nested import as_list, class_name_lists, nested
from wherewhen_audit.datasets.stream_reader import is_stream
from wherewhen_audit.datasets.stream_sample import StreamSample
from wherewhen_audit.datasets.torch_items import TorchItems
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.alignment import Alignment, GuessedOrder
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.labels import match_names, unknown_labels_error
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.pipeline.inputs.item_labels import ItemLabels, by_head, has_several, is_one_hot
from wherewhen_audit.pipeline.inputs.item_sample import require_repeatable, sampled
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import AS_GIVEN, ModelCard, Sampling, as_size, sides
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.text import first_few

NO_GROUPS = "gives no source groups, so only clips of a class that look much alike count as one recording."
_OF_FILES = ("root", "annotations", "split", "fit", "frame_rule", "frame_stride", "visor")


class TorchInputs:
    def __init__(self, dataset: Any, config: RunConfig, *, has_one_shape: bool = True) -> None:
        _require_indexed(dataset)
        for name in _OF_FILES:
            if getattr(config, name) is not None:
                raise AuditError(f"{name}= is for video files, and a Dataset chooses its own frames. Leave it out.")
        self._config, self._size = config, len(dataset)
        self._streams = [one for one in nested(dataset) if isinstance(one, StreamSample)]
        keys = ItemKeys({} if self._streams else config.item_keys or {})  # a sample has them in their usual places
        lists = class_name_lists(dataset, keys.given.get("label"))
        self.class_names = {  # the Dataset's own, by head, in the order of its label numbers
            head: list(dict.fromkeys(name for one in lists for name in one.get(head, ()))) if lists[1:] else names
            for one in lists
            for head, names in one.items()
        }
        form = config.layout or "CTHW", config.mean, config.std, config.channels == "bgr"
        known = self.class_names.get("action") or config.class_names
        self.items, self.sample = sampled(
            TorchItems(dataset, *form, keys, names_labels=len(lists) > 1),
            len(known) if isinstance(known, list) else None,
            has_one_shape=has_one_shape,
            may_have_several_labels=config.multi_label is None,
        )

    def clip_set(self) -> ClipSet:
        dataset = self.items.dataset
        clips = [Clip(str(index), f"dataset[{index}]", str(index)) for index in range(self._size)]
        # Where it keeps its labels in the open, a change in any of them shows without a pass.
        listed = [
            as_list(getattr(one, name, None)) for one in nested(dataset) for name in ("targets", "labels", "indices")
        ]
        listed += [one.files for one in self._streams]
        sha256 = hashlib.sha256(json.dumps([self._size, listed], default=str).encode()).hexdigest()
        name = dataset.name if isinstance(dataset, StreamSample) else type(dataset).__name__
        found = ClipSet(TORCH_DATASET, None, name, clips, self.class_names, sha256, notes=tuple(self._notes()))
        return replace(found, unsampled_clips=sum(len(one.seen) - len(one) for one in self._streams))

    @property
    def gives_bytes(self) -> bool:
        """No model takes those as they are, so the Dataset does not show how the model's pixels are scaled."""
        return all(self.items.is_bytes(item.pathways[0]) for item in self.sample.values())

    @property
    def gives_lists(self) -> bool:
        return all(item.is_list for item in self.sample.values())

    @property
    def labels(self) -> list[Any]:
        return [item.label for item in self.sample.values()]

    @property
    def _is_numbered(self) -> bool:
        return not (self.items.names_labels or all(isinstance(label, str) for label in self.labels))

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
        heads = (head for label in self.labels if isinstance(label, Mapping) for head in label)
        labels = {head: self.class_names.get(head, []) for head in heads}
        form = replace(given.form, pathways=self.pathways() or given.form.pathways)
        return replace(given, sampling=sampling, form=form, dataset_names=labels or self._heads_of_plain_labels())

    def _heads_of_plain_labels(self) -> dict[str, list[str]]:
        """A pair of labels may be a verb and a noun."""
        is_pair = all(isinstance(label, list) and len(label) == 2 for label in self.labels)
        own = self.class_names.get("action", [])
        return {"action": own} if own or not is_pair else {}

    def _names_for(self, heads: Collection[str]) -> dict[str, list[str]]:
        """A single list is a single head's, whatever that is called."""
        if len(heads) == len(self.class_names) == 1:
            return dict(zip(heads, self.class_names.values(), strict=True))
        return {head: names for head, names in self.class_names.items() if head in heads and len(self.class_names) > 1}

    def align(self, card: ModelCard) -> tuple[Alignment, bool]:
        """Names for every output, and whether a clip may have several labels."""
        heads, own = list(card.class_counts), self._names_for(card.class_counts)
        if len(heads) > 1 and not all(isinstance(label, Mapping | list | None) for label in self.labels):
            has_numbered_groups = all((item.group or "").isdecimal() for item in self.sample.values())
            if has_numbered_groups or not {"verb", "action"} & set(heads):
                raise AuditError(
                    f"The model has the heads {' and '.join(heads)}, and an item has one label. Give the labels as a "
                    "dict by head, or name the one output that they are for with heads=."
                )
        for head in own.keys() - card.class_names.keys():
            if len(own[head]) != card.class_counts[head]:
                raise AuditError(
                    f"The Dataset has {len(own[head])} classes, and the model has {card.class_counts[head]} outputs "
                    "without names. Give class_names=[...] in the order of its outputs."
                )
        names = {
            head: card.class_names.get(head) or own.get(head) or [str(index) for index in range(count)]
            for head, count in card.class_counts.items()
        }
        alignment = Alignment(self.clip_set().clips, names)
        for head in heads:
            numbered = list(map(match_names(own.get(head, ()), names[head]).get, own.get(head, ())))
            if head not in card.class_names:
                are_positions = head not in own and self._is_numbered
                alignment.guessed_orders[head] = GuessedOrder(names[head], are_positions=are_positions)
            elif self._is_numbered and card.has_scores and numbered != names[head] and {*numbered} == {*names[head]}:
                alignment.guessed_orders[head] = GuessedOrder(names[head], is_named=True, datasets_order=numbered)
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
        numbered = {}
        for head, own in self._names_for(card.class_names).items():
            spelling = match_names(own, card.class_names[head])
            if self._is_numbered and len(spelling) < len(own):
                raise unknown_labels_error(set(own) - spelling.keys(), len(own), card.class_names[head], "class")
            numbered[head] = [spelling[name] for name in own if name in spelling]
        lists = [by_head(label, list(card.class_names)) for label in self.labels]
        sizes = {len(value) for found in lists for value in found.values() if isinstance(value, list)}
        labels = ItemLabels(card, numbered, len(sizes) < 2)
        faults = []
        for index, item in self.sample.items():
            try:
                labels.read(item.label)
            except AuditError as error:
                faults.append(f"dataset[{index}] does not fit the model: {error}.")
        if 2 * len(faults) > len(self.sample):
            raise AuditError(f"{faults[0]} If its label is in another place, say so, as in item_keys={{'label': 2}}.")
        return labels

    def require_repeatable(self) -> None:
        require_repeatable(self.items, self.sample)

    def _notes(self) -> Iterator[str]:
        items = list(self.sample.values())
        yield from (note for one in self._streams for note in one.notes)
        if (views := max([items[0].views, *(one.views for one in self._streams)])) > 1:
            view = (self._config.item_keys or {}).get("view", views // 2)
            yield (
                f"An item has {views} views, and view {view} is audited, counted from 0. For another, give "
                "item_keys={'view': 0}."
            )
        if all(item.label is None and (item.group or "").isdecimal() for item in items):
            yield "The items' labels are None, and their groups are numbers. If those are labels, give item_keys."
        if any(item.drew_random_numbers for item in items):
            yield (
                "The Dataset draws random numbers, as random transforms do. Each item is seeded by its index, so that "
                "the run resumes, but the scores are those of one draw. Audit with the transforms that you test with."
            )
        if all(item.group is None or item.group.startswith(FILE_GROUP) for item in items):
            yield (
                f"The Dataset {NO_GROUPS} If several come from one video or person, give items as "
                "(video, label, group), or give a scan of it as groups_from."
                if items[0].group is None
                else f"Beyond the video that each clip was cut from, the Dataset {NO_GROUPS}"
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


def _require_indexed(dataset: Any) -> None:
    if isinstance(dataset, torch.utils.data.DataLoader):
        raise AuditError("data is a DataLoader. Give its .dataset: the audit makes its own batches.")
    if isinstance(dataset, Mapping) and all(isinstance(key, str) for key in dataset):
        raise AuditError(f"data is a dict of {first_few(dataset) or 'nothing'}. Give one split, as in data['test'].")
    if is_stream(dataset):
        raise AuditError(
            f"data is a {type(dataset).__name__}, which can only be iterated. This needs to read each clip by its "
            "index, so give a Dataset with __len__ and __getitem__."
        )
    if not isinstance(dataset, Sized):
        raise AuditError(
            f"data is a {type(dataset).__name__}. Give a Dataset, a DataFrame, a manifest's path or a dataset's name."
        )
    if not len(dataset):
        raise AuditError("The Dataset has no items.")
