"""Before a run is opened, the dataset is read, the model is loaded once, and the two are made to meet."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from wherewhen_audit.datasets.annotations.class_names import read_class_names
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import VideoFiles
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import OutputForm
from wherewhen_audit.models.alignment import Alignment, align
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.diagnosis import NOT_REPEATABLE, Diagnosis
from wherewhen_audit.models.given import Given, GivenForm
from wherewhen_audit.models.loading import ModelSource, load_source, locate_model
from wherewhen_audit.models.multi_label import align_multi_label, lists_labels
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.pipeline.item_labels import LabelsOfItems
from wherewhen_audit.pipeline.moves import with_earlier_ids
from wherewhen_audit.pipeline.precision_choice import choose_precision
from wherewhen_audit.pipeline.regrouping import NO_GROUPS, Regrouping
from wherewhen_audit.pipeline.steps.registry import run_folder
from wherewhen_audit.pipeline.torch_inputs import TorchInputs
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR, ModelCard
from wherewhen_audit.storage.ledger import has_results

_PROBED_CLASSES = 32


@dataclass(frozen=True)
class Live:
    """Inputs that are Python objects, and so are not among a run's options."""

    model: nn.Module | None = None
    dataset: Any = None


@dataclass(frozen=True)
class Inputs:
    dataset: ClipSet
    clips: list[Clip]  # every annotated clip, labelled by the model's heads and in its spelling
    frames: FrameSource
    item_labels: LabelsOfItems | None  # for a torch Dataset, whose clips are labelled as they are screened
    recipe: ModelRecipe
    card: ModelCard  # with a name for every class of every head
    as_released: tuple[str, dict[str, Any]]
    out: str
    notes: list[str]  # the dataset's, the model's, and those on how they meet
    model: Classifier | None  # as a worker would have it; None where workers are to build their own
    is_repeatable: bool = True  # whether a clip's frames are the same at every reading
    regrouped: Callable[[list[Clip]], list[Clip]] = list  # a plan, with what --groups-from says of it


def prepare_inputs(config: RunConfig, live: Live | None = None) -> Inputs:
    live = live or Live()
    if live.dataset is None:
        dataset = read_dataset(config.dataset, config.root, config.annotations, config.split)
        inputs = load_inputs(config, with_earlier_ids(dataset, config.run_location), live)
    else:
        items = TorchInputs(live.dataset, config)
        inputs = replace(load_inputs(config, items.clip_set(), live, items), is_repeatable=items.is_repeatable)
    if config.groups_from:
        regrouping = Regrouping(config.groups_from, inputs.clips, inputs.frames if inputs.item_labels else None)
        notes = [note for note in inputs.notes if NO_GROUPS not in note] + regrouping.notes
        inputs = replace(inputs, regrouped=regrouping.applied, notes=notes)
    elif live.dataset is None and 1 < len(inputs.clips) == len({clip.source_group for clip in inputs.clips}):
        remedy = "If several come from one recording, run `scan`, and give it with --groups-from."
        inputs = replace(inputs, notes=[*inputs.notes, f"The dataset {NO_GROUPS} {remedy}"])
    if inputs.model is not None and inputs.recipe.source.is_users:
        inputs = _diagnosed(inputs, Diagnosis(inputs.model), config)
    if config.in_process:
        return inputs
    if inputs.model is not None and live.model is not None:
        inputs.model.moved_to(torch.device("cpu"))  # from where it travels to any worker
    inputs = replace(inputs, model=None)
    torch.cuda.empty_cache()  # a factory may have built its model on a GPU that a worker needs
    return inputs


def given_by(config: RunConfig) -> Given:
    sampling = {field.name: getattr(config, field.name, None) for field in fields(PartialSampling)}
    form = {field.name: getattr(config, field.name, None) for field in fields(GivenForm)}
    names = read_class_names(config.classes) if config.classes else config.class_names
    origin = f"The class list {config.classes}" if config.classes else "class_names"
    return Given(PartialSampling(**sampling), GivenForm(**form), names, origin)


def load_inputs(config: RunConfig, dataset: ClipSet, live: Live, items: TorchInputs | None = None) -> Inputs:
    if not config.address:
        choose_device(config.device)
    given = replace(given_by(config), dataset_names=dataset.class_names)
    given = items.applied_to(given) if items else given
    spec = config.model or dataset.default_model
    if live.model is not None:
        spec, source = type(live.model).__name__, ModelSource("live", Path.cwd(), network=live.model)
    elif spec is None:
        raise AuditError(
            f"The dataset {dataset.name} has no published model. Give --model with a checkpoint file, "
            "FILE.py:FACTORY or hf:ID_OR_DIR."
        )
    else:
        source = locate_model(spec)
    out = config.run_location
    if earlier := _card_of_format_1(out):
        given = _as_released(given, earlier, source)
    model = load_source(source, given)

    card = replace(model.card, spec=spec, began_in_format_1=earlier is not None)
    alignment, is_multi_label = items.align(card) if items else _align_files(dataset, card, config)
    counts = {head: len(names) for head, names in alignment.class_names.items()}
    multi_label_heads = (next(iter(counts)),) if is_multi_label else ()
    card = replace(card, class_names=alignment.class_names, class_counts=counts, multi_label_heads=multi_label_heads)
    notes = [*dataset.notes, *model.notes, *alignment.notes, *_training_split_notes(dataset, card)]
    if is_multi_label:
        notes = [note for note in notes if "have no label, and" not in note] + [_multi_label_note(card)]

    gives = None
    if list(model.card.class_counts) != list(counts):
        heads = tuple(head for head in counts if head not in alignment.part_indices)
        gives = OutputForm(heads=heads, part_indices=alignment.part_indices)
    given = replace(given, forms=model.forms)
    recipe = ModelRecipe(source, given, card, model.tensors_sha256, Path.cwd(), model.code, gives)
    frames = items.items if items else VideoFiles(card.sampling)
    present = [clip for clip in dataset.clips if clip.clip_id not in dataset.absent_clip_ids]
    precision, precision_notes = choose_precision(config, recipe.adapt(model), present, frames)
    card, notes = replace(card, precision=precision), notes + precision_notes
    recipe = replace(recipe, card=card)
    item_labels = items.item_labels(card) if items else None
    adapted = recipe.adapt(model)
    return Inputs(dataset, alignment.clips, frames, item_labels, recipe, card, model.as_released, out, notes, adapted)


def _card_of_format_1(out: str) -> ModelCard | None:
    with suppress(AuditError, OSError):  # it is reported when the run is opened
        folder = run_folder(out)
        if folder.exists() and ((card := folder.read_record().model).form is None or card.began_in_format_1):
            return card if has_results(folder) else None
    return None


def _as_released(given: Given, earlier: ModelCard, source: ModelSource) -> Given:
    """A run goes on as it began, although more of what a model's files state is followed since."""
    sampling = given.sampling
    if not source.is_users:
        sampling = PartialSampling(**earlier.sampling.as_options() | sampling.known())
    return replace(given, sampling=sampling, form=replace(given.form, as_released=True))


def _align_files(dataset: ClipSet, card: ModelCard, config: RunConfig) -> tuple[Alignment, bool]:
    is_likely = bool(card.multi_label_heads) or lists_labels(dataset, card)
    is_multi_label = is_likely if config.multi_label is None else config.multi_label
    return (align_multi_label if is_multi_label else align)(dataset, card), is_multi_label


def _multi_label_note(card: ModelCard) -> str:
    [head] = card.multi_label_heads
    for name in card.class_names[head]:
        if LABEL_SEPARATOR in name:
            raise AuditError(f"The class {name!r} has {LABEL_SEPARATOR} in its name, which parts labels. Rename it.")
    if "softmax" in (card.form or {}).get("output", ""):
        raise AuditError("The clips have several labels, but the model ends in a softmax, which picks one.")
    return (
        "This is a multi-label audit. A label counts as predicted where its logit is above 0, and a clip with no "
        "label has none of them."
    )


def _diagnosed(inputs: Inputs, diagnosis: Diagnosis, config: RunConfig) -> Inputs:
    """The checks of a user's model that cost only a few passes."""
    if config.masks_per_class != 0:
        diagnosis.require_gradient()
    if not diagnosis.is_repeatable:
        return replace(inputs, notes=[*inputs.notes, NOT_REPEATABLE])
    if diagnosis.batch_fault:
        raise AuditError(diagnosis.batch_fault)
    probed = diagnosis.logits[:, :_PROBED_CLASSES].flatten()
    return replace(inputs, card=replace(inputs.card, probe_logits=probed.nan_to_num().tolist()))


def _training_split_notes(dataset: ClipSet, card: ModelCard) -> list[str]:
    if not (dataset.split or "").startswith("train"):
        return []
    certainty = "is" if card.trained_on == (dataset.name, "train") else "is probably"
    return [
        f"{dataset.name} {dataset.split} {certainty} the split that the model was trained on. Accuracy here is not "
        "held out, and a clip that the model has memorised can look like a shortcut."
    ]
