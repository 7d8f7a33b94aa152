"""Before a scan is opened, every split of the dataset is read, and the encoder is loaded once."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch.utils.data import ConcatDataset

from wherewhen_audit.datasets.clips import TRAINING_SPLIT, Clip, ClipSet
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.datasets.readers.every_split import read_every_split
from wherewhen_audit.datasets.readers.splits import standard_split
from wherewhen_audit.datasets.video.file_properties import DescribedVideoFiles
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.loading import load_source, locate_encoder
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.pipeline.inputs.inputs import Inputs, Live
from wherewhen_audit.pipeline.inputs.item_labels import is_one_hot, with_item_groups
from wherewhen_audit.pipeline.inputs.kept_choices import at_kept_revision
from wherewhen_audit.pipeline.inputs.moves import with_earlier_ids
from wherewhen_audit.pipeline.inputs.streams import indexed
from wherewhen_audit.pipeline.inputs.torch_inputs import NO_GROUPS, TorchInputs
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.run_folder import RunFolder


def prepare_scan(config: RunConfig, folder: RunFolder, live: Live) -> Inputs:
    if not config.address:
        choose_device(config.device)
    items, item_labels = None, None
    if live.dataset is None:
        dataset = read_every_split(config.dataset, config.root, config.annotations, config.split)
        dataset = with_earlier_ids(dataset, folder)
    else:
        items, dataset = _read_datasets(live.dataset, config, folder)
        item_labels = _PlainLabels(config.class_names or items.class_names)
    source = locate_encoder(at_kept_revision(config.encoder or "", folder))
    encoder = load_source(source, Given())
    card = replace(encoder.card, spec=config.encoder or "", revision=source.revision)
    recipe = ModelRecipe(source, Given(), card, encoder.tensors_sha256, Path.cwd())
    frames: FrameSource = items.items if items else DescribedVideoFiles(card.sampling)
    notes = [note for note in dataset.notes if NO_GROUPS not in note and "verdict" not in note]
    if len(splits := {clip.metadata["split"] for clip in dataset.clips}) < 2 or TRAINING_SPLIT not in splits:
        notes.append(
            f"To clear a dataset of leaks takes a split called {TRAINING_SPLIT} and another, and this one has "
            f"{', '.join(sorted(filter(None, splits))) or 'no splits'}. "
            "Give a `split` column, or train/ and test/ folders."
        )
    return Inputs("scan", dataset, dataset.clips, frames, item_labels, recipe, card, notes, recipe.adapt(encoder))


def _read_datasets(data: Any, config: RunConfig, folder: RunFolder) -> tuple[TorchInputs, ClipSet]:
    """One torch Dataset, or a dict of them by split."""
    by_split = data if isinstance(data, Mapping) else {"": data}
    if not by_split:
        raise AuditError('data is an empty dict. Give a Dataset for each split: {"train": ..., "test": ...}.')
    by_split = {split: indexed(one, config, folder, f"items/{n}") for n, (split, one) in enumerate(by_split.items())}
    parts = [TorchInputs(one, config) for one in by_split.values()]
    for part in parts:
        part.require_repeatable()
    if len(shapes := {part.items.clip_shape for part in parts}) > 1:
        raise AuditError(
            f"The splits' items have the shapes {sorted(map(str, shapes))}. Give them the same transforms."
        )
    items = TorchInputs(ConcatDataset(by_split.values()), config) if len(parts) > 1 else parts[0]
    places = [
        {"split": standard_split(str(split)), "index": str(index)}
        for split, one in by_split.items()
        for index in range(len(one))
    ]
    dataset = items.clip_set()
    return items, replace(
        dataset, clips=[replace(clip, metadata=place) for clip, place in zip(dataset.clips, places, strict=True)]
    )


@dataclass(frozen=True)
class _PlainLabels:
    """With no model to say which classes there are, an item's label is taken as it comes."""

    names: Sequence[str] | Mapping[str, Sequence[str]]

    def applied(self, plan: list[Clip], rows: Mapping[str, Row]) -> tuple[list[Clip], dict[str, str]]:
        plan = with_item_groups(plan, rows)
        return [self._labelled(clip, rows[clip.clip_id]) if clip.clip_id in rows else clip for clip in plan], {}

    def _labelled(self, clip: Clip, row: Row) -> Clip:
        label = json.loads(row["item_label"])
        heads = label if isinstance(label, Mapping) else {"action": label}
        labels = {head: name for head, value in heads.items() if (name := self._name(head, value))}
        return replace(clip, labels=labels)

    def _name(self, head: str, value: Any) -> str:
        if isinstance(value, list):
            is_vector = is_one_hot(value) or (len(value) > 2 and set(value) <= {0, 1})
            found = [index for index, one in enumerate(value) if one] if is_vector and len(value) > 1 else value
            return LABEL_SEPARATOR.join(self._name(head, one) for one in found)
        if value is None or isinstance(value, str):
            return value or ""
        names = self.names.get(head, ()) if isinstance(self.names, Mapping) else self.names
        return "" if not value >= 0 else names[int(value)] if value < len(names) else f"{value:.15g}"
