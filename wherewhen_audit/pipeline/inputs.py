"""Before a run is opened, the dataset is read, the model is loaded once, and the two are made to meet."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from wherewhen_audit.datasets.annotations.class_names import read_class_names
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import OutputForm
from wherewhen_audit.models.alignment import align
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.diagnosis import Diagnosis
from wherewhen_audit.models.loading import load_source, locate_model
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import ModelCard


@dataclass(frozen=True)
class Inputs:
    dataset: ClipSet
    clips: list[Clip]  # every annotated clip, labelled by the model's heads and in its spelling
    recipe: ModelRecipe
    card: ModelCard  # with a name for every class of every head
    out: str
    notes: list[str]  # the dataset's, the model's, and those on how they meet
    model: Classifier | None  # as a worker would have it; None where workers are to build their own


def prepare_inputs(config: RunConfig) -> Inputs:
    inputs = load_inputs(config, read_dataset(config.dataset, config.root, config.annotations, config.split))
    if config.in_process:
        return inputs
    inputs = replace(inputs, model=None)
    torch.cuda.empty_cache()  # a factory may have built its model on a GPU that a worker needs
    return inputs


def load_inputs(config: RunConfig, dataset: ClipSet) -> Inputs:
    if not config.address:
        choose_device(config.device)
    class_names = read_class_names(config.classes) if config.classes else None
    spec = config.model or dataset.default_model
    if spec is None:
        raise AuditError(
            f"The dataset {dataset.name} has no published model. Give --model with a checkpoint file, "
            "FILE.py:FACTORY or hf:ID_OR_DIR."
        )
    source = locate_model(spec)
    given = PartialSampling(config.num_frames, config.resize, config.input_size)
    model = load_source(source, given, class_names, f"The class list {config.classes}")
    alignment = align(dataset, replace(model.card, spec=spec))
    counts = {head: len(names) for head, names in alignment.class_names.items()}
    card = replace(model.card, spec=spec, class_names=alignment.class_names, class_counts=counts)
    notes = [*dataset.notes, *model.notes, *alignment.notes, *_training_split_notes(dataset, card)]

    softmax_heads: tuple[str, ...] = ()
    if source.kind == "code":
        diagnosis = Diagnosis(model)
        if config.masks_per_class != 0:
            diagnosis.require_gradient()
        if not diagnosis.is_repeatable:
            notes.append(
                "The model gives different outputs for the same clip, so these results cannot be repeated. "
                "Look for dropout that stays on in evaluation mode."
            )
        audited_names = dict(zip(model.card.class_counts, counts, strict=False))
        softmax_heads = tuple(audited_names[head] for head in diagnosis.softmax_heads)
    if softmax_heads:
        notes.append(f"The model's {' and '.join(softmax_heads)} output is already a softmax. Its logarithm is used.")

    gives = None
    if softmax_heads or list(model.card.class_counts) != list(counts):
        heads = tuple(head for head in counts if head not in alignment.part_indices)
        gives = OutputForm(heads=heads, softmax_heads=softmax_heads, part_indices=alignment.part_indices)
    recipe = ModelRecipe(source, card, model.tensors_sha256, Path.cwd(), model.code, gives)
    out = config.out or f"runs/{config.dataset.lower()}"
    return Inputs(dataset, alignment.clips, recipe, card, out, notes, recipe.adapt(model))


def _training_split_notes(dataset: ClipSet, card: ModelCard) -> list[str]:
    if not (dataset.split or "").startswith("train"):
        return []
    certainty = "is" if card.trained_on == (dataset.name, "train") else "is probably"
    return [
        f"{dataset.name} {dataset.split} {certainty} the split that the model was trained on. Accuracy here is not "
        "held out, and a clip that the model has memorised can look like a shortcut."
    ]
