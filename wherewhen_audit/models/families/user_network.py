"""A user's own model, from their file or from their Python process."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, InputForm, OutputForm
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import CPU, choose_device, device_of, visible_gpus
from wherewhen_audit.models.families.blaming import Blaming, blaming_user_code
from wherewhen_audit.models.families.onnx_file import OnnxNetwork
from wherewhen_audit.models.families.wrapped import Wrapped, names_in_passing
from wherewhen_audit.models.fingerprint import attributes_sha256, network_sha256
from wherewhen_audit.models.forms import FIXED_BATCH_SIZES, FormFinder, as_options
from wherewhen_audit.models.functions import Function, is_sealed
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.half_precision import converted_to_float32, precision_of, ways_around
from wherewhen_audit.models.labels import match_names
from wherewhen_audit.models.modules import held_modules, move
from wherewhen_audit.models.sampling import settle_sampling
from wherewhen_audit.models.scorer import running
from wherewhen_audit.models.videos import noise_video
from wherewhen_audit.schemas.model_card import AS_GIVEN, LABEL_SEPARATOR, ModelCard, Sampling

Forms = tuple[InputForm, OutputForm, list[str]]  # with the notes on them

_INPUT_ADVICE = "Check --layout, --num-frames and --input-size, and give --pathways if it takes a list of clips."


def adopt(
    model: Any, spec: str, given: Given, blaming: Blaming = blaming_user_code, *, hashes_attributes: bool = False
) -> Classifier:
    """A module is converted to float32 and evaluation mode, and run where it is. Anything else is only called."""
    layout = given.form.layout or "CTHW"
    wrapped = Wrapped.of(model, spec, layout)
    if isinstance(wrapped.model, OnnxNetwork) and not given.form.batch_size:
        given = replace(given, form=replace(given.form, batch_size=wrapped.model.batch_size))
    is_called = given.is_in_training or is_sealed(wrapped.model)
    network = Function(wrapped.model, given.calls) if is_called else _in_evaluation_mode(wrapped.model, spec)
    unconvert = (lambda: None) if given.forms and given.forms[0].runs_as_it_is else converted_to_float32(network)
    sampling, notes = settle_sampling(spec, given.sampling, wrapped.sampling)
    hashed: tuple[str, ...] = ("",) * hashes_attributes
    if hashes_attributes and not is_called:  # after one pass, so that it covers whatever a pass leaves in the modules
        with contextlib.suppress(Exception), torch.no_grad():
            network(noise_video(sampling).to(device_of(network)))
        hashed = (attributes_sha256(network),)
    if wrapped.is_plain_function and given.calls:
        given.calls.before_the_first()

    device, sizes = device_of(network), dict(zip("CTHW", (3, sampling.num_frames, *sampling.frame_size), strict=True))
    shape = f"(B, {', '.join(layout).replace('C', '3')}) = {(1, *(sizes[axis] for axis in layout))}"
    with blaming(f"The model {spec} failed on a clip of shape {shape}", _INPUT_ADVICE):
        try:
            takes, gives, form_notes = _forms(network, wrapped, sampling, given, device, unconvert)
        except RuntimeError:  # its forward pass may send the clips to a GPU
            if is_called or device != CPU or not visible_gpus() or (device := choose_device(given.device)) == CPU:
                raise
            move(network, device)
            takes, gives, form_notes = _forms(network, wrapped, sampling, given, device, unconvert)

    class_counts = {head: reading.class_count for head, reading in gives.readings.items()}
    parts = list((network.callee.modules if isinstance(network, Function) else held_modules(network)).values())
    # What `load_model` made of a function that gives names returns logits, which are no scores either.
    answers = gives.answers or next(
        (one.gives.answers for one in parts if isinstance(one, Adapter) and one.gives.answers), {}
    )
    card = ModelCard(
        spec=spec,
        family="function" if wrapped.is_plain_function else "user",
        weights_sha256="" if given.is_in_training else _sha256(network),
        sampling=sampling,
        class_counts=class_counts,
        class_names={head: list(own) for head, own in answers.items() if class_counts.get(head) == len(own)},
        multi_label_heads=tuple(class_counts)[:1] * gives.gives_several,
        form=as_options(takes, gives),
        precision=takes.precision,
        has_scores=not answers,
    )
    adapted = network if gives.keeps_contract and takes == InputForm() else Adapter(network, takes, gives).to(device)
    adopted, own_names = Classifier(adapted, card, [*notes, *form_notes]), wrapped.attribute("class_names")
    adopted.own_names = wrapped.names_in_passing(class_counts) if own_names is None else own_names
    if adopted.own_names is None and given.class_names is None and not answers:
        adopted.own_names = _names_within(parts, class_counts, given.dataset_names)
        adopted.names_may_be_reordered = adopted.own_names is not None
        if adopted.names_may_be_reordered:
            adopted.notes += ("The outputs are named as in a network within the model.",)
    adopted.forms, adopted.code_hashed, adopted.runs_on = (takes, gives), hashed, device
    return adopted


def _names_within(
    parts: Iterable[nn.Module], class_counts: Mapping[str, int], dataset_names: Mapping[str, Sequence[str]]
) -> list[str] | None:
    """Those of a network that it wraps. The wrapper may change what they mean, so they must be the dataset's too."""
    found = {tuple(names) for part in parts if (names := names_in_passing(part, class_counts))}
    names = list(found.pop()) if len(found) == 1 else []
    return names if any(own and len(match_names(own, names)) == len(own) for own in dataset_names.values()) else None


def _in_evaluation_mode(network: nn.Module, spec: str) -> nn.Module:
    if any(tensor.is_inference() for tensor in network.parameters()):
        raise AuditError(f"The model {spec} was built in torch.inference_mode(). Build it outside, or in no_grad().")
    modules = held_modules(network).values()
    for graph in (one for one in modules if isinstance(one, torch.fx.GraphModule)):
        for name in ("train", "eval"):  # an exported part has its mode built in, and these raise
            vars(graph).pop(name, None)
    for module in modules:
        module.eval()
    return network


def _forms(
    network: nn.Module,
    wrapped: Wrapped,
    sampling: Sampling,
    given: Given,
    device: torch.device,
    unconvert: Callable[[], None],
) -> Forms:
    if given.forms:
        if isinstance(network, Function):  # its first answer shows which networks it runs
            with torch.no_grad(), running(network, device):
                Adapter(network, *given.forms).to(device)(noise_video(sampling).to(device))
        return *given.forms, []
    names = wrapped.attribute("class_names") if given.class_names is None else given.class_names
    by_head = names if isinstance(names, Mapping) else {"": names}
    known = {head: list(own) for head, own in by_head.items() if isinstance(own, Sized)}  # type: ignore[call-overload]
    counts = {head: len(own) for head, own in known.items()}
    if not counts and sampling.frame_rule == AS_GIVEN and given.dataset_names.get("action"):
        counts = {"": len(given.dataset_names["action"])}

    def found(arithmetic: Mapping[str, Any]) -> Forms:
        finder = FormFinder(
            network,
            (sampling.num_frames, *sampling.frame_size),
            device,
            given.form,
            counts,
            list(given.dataset_names),
            known_names=known or {head: _single_labels(own) for head, own in given.dataset_names.items()},
            arithmetic=arithmetic,
            other_batch_sizes=() if wrapped.is_plain_function else FIXED_BATCH_SIZES,  # each try may be paid for
        )
        return *finder.find(), finder.notes

    try:
        if isinstance(network, Function):
            takes, gives, notes = found({"runs_as_it_is": True})
            precision = precision_of(network.callee.networks) if takes.precision == "float32" else takes.precision
            return replace(takes, precision=precision), gives, notes
        return found({})
    except RuntimeError as error:
        for arithmetic in ways_around(error, was_converted=not isinstance(network, Function)):
            unconvert()
            with contextlib.suppress(RuntimeError):
                return found(arithmetic)
        converted_to_float32(network)  # as it is to be tried on a GPU
        raise


def _single_labels(labels: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for label in labels for name in label.split(LABEL_SEPARATOR)))


def _sha256(network: nn.Module) -> str:
    return network.callee.weights_sha256 if isinstance(network, Function) else network_sha256(network)
