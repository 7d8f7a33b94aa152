"""Before a run is opened, the dataset is read, the model is loaded once, and the two are made to meet."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path

from wherewhen_audit.datasets.annotations.class_names import read_class_names
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.given_masks import masks_in_files
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import VideoFiles
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import OutputForm
from wherewhen_audit.models.alignment import Alignment, GuessedOrder, align
from wherewhen_audit.models.calls import Calls
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import CPU, choose_device, device_of
from wherewhen_audit.models.diagnosis import NOT_REPEATABLE, Diagnosis, without_masks_note
from wherewhen_audit.models.functions import is_sealed
from wherewhen_audit.models.given import Given, GivenForm
from wherewhen_audit.models.labels import match_names
from wherewhen_audit.models.loading import ModelSource, live_name, load_as_listed, locate_model
from wherewhen_audit.models.multi_label import align_multi_label, lists_labels
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.pipeline.inputs.call_budget import call_budget
from wherewhen_audit.pipeline.inputs.chosen_clips import with_chosen_clips
from wherewhen_audit.pipeline.inputs.inputs import Inputs, Live
from wherewhen_audit.pipeline.inputs.kept_choices import at_kept_revision
from wherewhen_audit.pipeline.inputs.moves import with_earlier_ids
from wherewhen_audit.pipeline.inputs.names_only import NAMES_ONLY, require_some_class_named
from wherewhen_audit.pipeline.inputs.phrases import read_phrases
from wherewhen_audit.pipeline.inputs.regrouping import Regrouping
from wherewhen_audit.pipeline.inputs.streams import indexed
from wherewhen_audit.pipeline.inputs.suspicions import read_given_cues
from wherewhen_audit.pipeline.inputs.torch_inputs import NO_GROUPS, TorchInputs
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR, ModelCard
from wherewhen_audit.storage import files
from wherewhen_audit.storage.ledger import has_results
from wherewhen_audit.storage.run_folder import RunFolder
from wherewhen_audit.text import first_few

_PROBED_CLASSES = 32


def prepare_inputs(
    config: RunConfig, folder: RunFolder, live: Live, say: Callable[[str], None] | None = None
) -> Inputs:
    if live.dataset is None:
        dataset = read_dataset(config.dataset, config.root, config.annotations, config.split)
        inputs = load_inputs(config, with_earlier_ids(dataset, folder), live, folder, say=say)
        inputs = replace(inputs, given_masks=masks_in_files(inputs.dataset, inputs.card.sampling, config.visor))
    else:
        items = TorchInputs(indexed(live.dataset, config, folder), config)
        items.require_repeatable()
        inputs = load_inputs(config, items.clip_set(), live, folder, items, say)
        inputs = replace(inputs, given_masks=items.given_masks(inputs.card.sampling))
    if config.groups_from:
        regrouping = Regrouping(
            folder.at(config.groups_from), inputs.clips, inputs.frames if inputs.item_labels else None
        )
        notes = [note for note in inputs.notes if NO_GROUPS not in note] + regrouping.notes
        inputs = replace(inputs, regrouped=regrouping.applied, notes=notes)
    else:
        if live.dataset is None and _is_grouped_by_file(inputs.clips):
            remedy = "To find more of them, run `scan`, and give it with --groups-from."
            inputs = replace(inputs, notes=[*inputs.notes, f"The dataset {NO_GROUPS} {remedy}"])
        inputs = replace(inputs, lacks_groups=any(NO_GROUPS in note for note in inputs.notes))
    inputs = with_chosen_clips(inputs, config, folder)
    if inputs.model is not None and inputs.recipe.source.is_users:
        inputs = _diagnosed(inputs, Diagnosis(inputs.model), config)
        if not inputs.card.has_scores and not (folder.exists() and has_results(folder)):
            require_some_class_named(inputs)
    if config.phrases:
        read_phrases(config.phrases)  # so that a bad file is refused before the wait
    return replace(inputs, given_cues=read_given_cues(config, inputs.card.sampling, folder))


def _is_grouped_by_file(clips: list[Clip]) -> bool:
    """Each alone, and by nothing but its file's name."""
    is_alone = 1 < len(clips) == len({clip.source_group for clip in clips})
    return is_alone and all(files.stem_of(clip.path) in clip.source_group for clip in clips)


def given_by(config: RunConfig) -> Given:
    sampling = {field.name: getattr(config, field.name, None) for field in fields(PartialSampling)}
    form = {field.name: getattr(config, field.name, None) for field in fields(GivenForm)}
    names = read_class_names(config.classes) if config.classes else config.class_names
    origin = f"The class list {config.classes}" if config.classes else "class_names"
    return Given(PartialSampling(**sampling), GivenForm(**form), names, origin, device=config.device)


def load_inputs(
    config: RunConfig,
    dataset: ClipSet,
    live: Live,
    folder: RunFolder,
    items: TorchInputs | None = None,
    say: Callable[[str], None] | None = None,
) -> Inputs:
    """`say` tells the user what a whole run will ask of a function."""
    if not config.address:
        choose_device(config.device, CPU if is_sealed(live.model) else device_of(live.model))
    calls = call_budget(config, dataset, folder, say) if say else Calls(config.max_calls)
    given = replace(given_by(config), dataset_names=dataset.class_names, calls=calls)
    given = items.applied_to(given) if items else given
    spec = config.model or dataset.default_model
    if live.model is not None:
        spec, source = live_name(live.model), ModelSource("live", Path.cwd(), network=live.model)
    elif spec is None:
        raise AuditError(
            f"The dataset {dataset.name} has no published model. Give --model with a checkpoint file, "
            "FILE.py:FACTORY or hf:ID_OR_DIR."
        )
    else:
        source = locate_model(at_kept_revision(spec, folder))
    model, given = load_as_listed(source, given, bool(items and items.gives_lists))
    if config.max_calls is not None and not calls.made:
        raise AuditError(f"--max-calls is for a model that is a function, and {spec} is not. Leave it out.")

    card = replace(model.card, spec=spec, revision=source.revision)
    alignment, is_multi_label = items.align(card) if items else _align_files(dataset, card, config)
    counts = {head: len(names) for head, names in alignment.class_names.items()}
    if model.names_may_be_reordered:
        head, names = next(iter(alignment.class_names.items()))
        alignment.guessed_orders.setdefault(head, GuessedOrder(names, is_named=True))
    multi_label_heads = (next(iter(counts)),) if is_multi_label else ()
    card = replace(card, class_names=alignment.class_names, class_counts=counts, multi_label_heads=multi_label_heads)
    notes = [*dataset.notes, *model.notes, *alignment.notes, *_training_split_notes(dataset, card)]
    notes += [NAMES_ONLY] * (not card.has_scores)
    spelled = (match_names(dataset.empty_classes, names).values() for names in card.class_names.values())
    dataset = replace(dataset, empty_classes=tuple(sorted({name for names in spelled for name in names})))
    if dataset.empty_classes:
        notes.append(f"The folders of these classes hold no video: {first_few(dataset.empty_classes)}")
    if (held_on := device_of(model).type) not in ("cpu", "cuda"):
        notes.append(
            f"The model is on {held_on}, which an audit cannot use. It runs on the CPU, and is put back after."
        )
    if is_multi_label:
        notes = [note for note in notes if "have no label, and" not in note] + [_multi_label_note(card)]

    gives = None
    if list(model.card.class_counts) != list(counts):
        heads = tuple(head for head in counts if head not in alignment.part_indices)
        gives = OutputForm(heads=heads, part_indices=alignment.part_indices)
    given = replace(given, forms=model.forms, calls=None)
    recipe = ModelRecipe(source, given, card, model.tensors_sha256, Path.cwd(), model.code, gives, model.code_hashed)
    frames = items.items if items else VideoFiles(card.sampling)
    item_labels = items.item_labels(card) if items else None
    inputs = Inputs("audit", dataset, alignment.clips, frames, item_labels, recipe, card, notes, recipe.adapt(model))
    assumed = _assumed(model, given.form, items)
    return replace(inputs, guessed_orders=alignment.guessed_orders, assumed=assumed, calls=calls)


def _assumed(model: Classifier, given: GivenForm, items: TorchInputs | None) -> tuple[str, ...]:
    said: dict[str, object] = {
        "mean": given.mean or given.std or (items and not items.gives_bytes),
        "channels": given.channels or items,
        "over_frames": given.over_frames,
    }
    unsaid = [*model.card.sampling.assumed, *(name for name, value in said.items() if not value)]
    return tuple(name for name in unsaid if not (model.states_preprocessing and name in ("fit", "mean", "channels")))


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
    if config.wants_masks and (fault := diagnosis.why_no_gradient):
        inputs = replace(inputs, why_no_gradient=fault, notes=[*inputs.notes, without_masks_note(fault)])
    if not diagnosis.is_repeatable:
        raise AuditError(NOT_REPEATABLE)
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
