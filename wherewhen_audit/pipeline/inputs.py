"""All that happens before Ray starts: the dataset is read, the model is loaded once, and the two are made to meet."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from wherewhen_audit.datasets.annotations.class_names import read_class_names
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.alignment import align
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.diagnosis import (
    GRADIENT_ADVICE,
    batch_dependence,
    find_softmax_heads,
    input_gradient,
    noise_clip,
)
from wherewhen_audit.models.loading import load_source, locate_model
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import ModelCard

_MOST_RANDOMNESS = 0.01  # as a share of the logits' range


@dataclass(frozen=True)
class Subject:
    dataset: ClipSet
    clips: list[Clip]  # every annotated clip, labelled by the model's heads and in its spelling
    recipe: ModelRecipe
    card: ModelCard  # with a name for every class of every head
    out: str
    notes: list[str]  # the dataset's, the model's, and those on how they meet


def prepare_subject(config: RunConfig) -> Subject:
    subject = load_subject(config, read_dataset(config.dataset, config.root, config.annotations, config.split))[0]
    torch.cuda.empty_cache()  # a factory may have built its model on a GPU that a worker needs
    return subject


def load_subject(config: RunConfig, dataset: ClipSet) -> tuple[Subject, Classifier]:
    """The subject, and its model as a worker will have it."""
    if config.device == "cuda" and not config.address and not torch.cuda.is_available():
        raise AuditError("--device cuda was given, but PyTorch sees no GPU here. Give --device cpu, or leave it out.")
    class_names = read_class_names(config.classes) if config.classes else None
    spec = config.model or dataset.default_model
    if spec is None:
        raise AuditError(
            f"The dataset {dataset.name} has no published model. Give --model with a checkpoint file, "
            "FILE.py:FACTORY or hf:ID_OR_DIR."
        )
    source = locate_model(spec)
    given = PartialSampling(config.frames, config.resize, config.size)
    model = load_source(source, given, class_names, f"The class list {config.classes}")
    alignment = align(dataset, replace(model.card, spec=spec))
    counts = {head: len(names) for head, names in alignment.class_names.items()}
    card = replace(model.card, spec=spec, class_names=alignment.class_names, class_counts=counts)
    notes = [*dataset.notes, *model.notes, *alignment.notes, *_training_split_notes(dataset, card)]

    softmax_heads: tuple[str, ...] = ()
    if source.kind == "code":
        noise = noise_clip(model)
        if config.masks_per_class != 0 and isinstance(fault := input_gradient(model, noise), str):
            raise AuditError(f"{fault}, so masks cannot be optimised. {GRADIENT_ADVICE}")
        if batch_dependence(model, noise) > _MOST_RANDOMNESS:
            notes.append(
                "The model gives different outputs for the same clip, so these results cannot be repeated. "
                "Look for dropout that stays on in evaluation mode."
            )
        audited_names = dict(zip(model.card.class_counts, counts, strict=False))
        softmax_heads = tuple(audited_names[head] for head in find_softmax_heads(model, noise))
    if softmax_heads:
        notes.append(f"The model's {' and '.join(softmax_heads)} output is already a softmax. Its logarithm is used.")

    recipe = ModelRecipe(
        source, card, model.tensors_sha256, Path.cwd(), model.code, softmax_heads, alignment.part_indices
    )
    out = config.out or f"runs/{config.dataset.lower()}"
    return Subject(dataset, alignment.clips, recipe, card, out, notes), recipe.adapt(model)


def _training_split_notes(dataset: ClipSet, card: ModelCard) -> list[str]:
    if not (dataset.split or "").startswith("train"):
        return []
    certainty = "is" if card.trained_on == (dataset.name, "train") else "is probably"
    return [
        f"{dataset.name} {dataset.split} {certainty} the split that the model was trained on. Accuracy here is not "
        "held out, and a clip that the model has memorised can look like a shortcut."
    ]
