"""A user's own network, from their file or from their Python process."""

import contextlib
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import nullcontext
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, InputForm, OutputForm
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import CPU, choose_device, device_of, visible_gpus
from wherewhen_audit.models.families.onnx_file import OnnxNetwork, is_onnx_session
from wherewhen_audit.models.fingerprint import attributes_sha256, network_sha256
from wherewhen_audit.models.forms import FIXED_BATCH_SIZES, FormFinder, as_options
from wherewhen_audit.models.functions import Function, is_sealed
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.modules import held_modules, move
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling
from wherewhen_audit.models.videos import noise_video
from wherewhen_audit.schemas.model_card import AS_GIVEN, ModelCard, Precision

Blaming = Callable[..., contextlib.AbstractContextManager[None]]

_INPUT_ADVICE = "Check --layout, --num-frames and --input-size, and give --pathways if it takes a list of clips."


def _is_not_installed(path: Path) -> bool:
    return "site-packages" not in path.parts and not path.is_relative_to(Path(__file__).parents[2])


@contextlib.contextmanager
def blaming_user_code(
    what_failed: str, advice: str = "", is_own: Callable[[Path], bool] = _is_not_installed
) -> Iterator[None]:
    """Reports an error in the user's code with the last of their own lines that it passed through."""
    try:
        yield
    except AuditError:
        raise
    except (Exception, SystemExit) as error:  # a training script may parse arguments when it is imported
        own = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if is_own(Path(frame.filename))]
        where = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        raise AuditError(f"{what_failed}{where}: {type(error).__name__}: {error}. {advice}".strip()) from error


def adopt(
    model: Any,
    spec: str,
    given: Given,
    blaming: Blaming = blaming_user_code,
    *,
    hashes_attributes: bool = False,
) -> Classifier:
    """A module is converted to float32 and evaluation mode, and run where it is. Anything else is only called."""
    wrappers = _wrappers(model, spec, given)
    if isinstance(wrappers[-1], OnnxNetwork) and not given.form.batch_size:
        given = replace(given, form=replace(given.form, batch_size=wrappers[-1].batch_size))
    is_called = given.is_in_training or is_sealed(wrappers[-1])
    network = Function(wrappers[-1], given.calls) if is_called else wrappers[-1]
    if any(tensor.is_inference() for tensor in network.parameters()):
        raise AuditError(f"The model {spec} was built in torch.inference_mode(). Build it outside, or in no_grad().")
    for module in held_modules(network).values():
        if isinstance(module, torch.fx.GraphModule):  # an exported part has its mode built in, and these raise
            vars(module).pop("train", None), vars(module).pop("eval", None)
    for module in held_modules(network).values():
        module.eval()
    own_types = nullcontext if given.forms and given.forms[0].runs_as_it_is else _converted(network)
    stated = PartialSampling(**{field.name: _attribute(wrappers, field.name) for field in fields(PartialSampling)})
    sampling, notes = settle_sampling(spec, given.sampling, stated)
    own_names = _attribute(wrappers, "class_names")
    hashed: tuple[str, ...] = ("",) * hashes_attributes
    if hashes_attributes and not is_called:  # after one pass, so that it covers whatever a pass leaves in the modules
        with contextlib.suppress(Exception), torch.no_grad():
            network(noise_video(sampling).to(device_of(network)))
        hashed = (attributes_sha256(network),)
    is_function = not isinstance(wrappers[-1], nn.Module | OnnxNetwork)
    if is_function and given.calls:
        given.calls.before_the_first()

    clip_shape = (sampling.num_frames, *sampling.frame_size)
    names = own_names if given.class_names is None else given.class_names
    counts = _class_counts(names)
    known = (names if isinstance(names, Mapping) else {"": names}) if counts else given.dataset_names
    if not counts and sampling.frame_rule == AS_GIVEN and given.dataset_names.get("action"):
        counts = {"": len(given.dataset_names["action"])}
    device = device_of(network)

    def found(**arithmetic: Any) -> tuple[InputForm, OutputForm, list[str]]:
        finder = FormFinder(
            *(network, clip_shape, device, given.form, counts, list(given.dataset_names)),
            known_names=known,
            arithmetic=arithmetic,
            other_batch_sizes=() if is_function else FIXED_BATCH_SIZES,  # each try may be paid for
        )
        return *(given.forms or finder.find()), finder.notes

    def found_in_any_precision() -> tuple[InputForm, OutputForm, list[str]]:
        held = network.callee.networks if is_called else []
        try:
            return found(runs_as_it_is=is_called, precision=_precision_of(held))
        except RuntimeError as error:
            if not (named := re.search(r"bfloat16|float16|\bhalf", str(error), re.IGNORECASE)):
                raise
            own_types()
            precision = "bfloat16" if named[0].lower() == "bfloat16" else "float16"
            for needs in [""] * (not is_called) + ["its input cast", "autocast"]:
                with contextlib.suppress(RuntimeError):
                    return found(runs_as_it_is=True, precision=precision, needs=needs)
            raise

    layout = given.form.layout or "CTHW"
    sizes = dict(zip("CTHW", (3, *clip_shape), strict=True))
    shape = f"(B, {', '.join(layout).replace('C', '3')}) = {(1, *(sizes[axis] for axis in layout))}"
    with blaming(f"The model {spec} failed on a clip of shape {shape}", _INPUT_ADVICE):
        try:
            takes, gives, form_notes = found_in_any_precision()
        except RuntimeError:  # its forward pass may send the clips to a GPU
            if is_called or device != CPU or not visible_gpus() or (device := choose_device(given.device)) == CPU:
                raise
            move(network, device)
            takes, gives, form_notes = found_in_any_precision()

    class_counts = {head: reading.class_count for head, reading in gives.readings.items()}
    sha256 = "" if given.is_in_training else network.callee.weights_sha256 if is_called else network_sha256(network)
    card = ModelCard(
        *(spec, "function" if is_function else "user", sha256, sampling, class_counts),
        class_names={head: list(own) for head, own in gives.answers.items()},
        multi_label_heads=tuple(class_counts)[:1] * gives.gives_several,
        form=as_options(takes, gives),
        precision=takes.precision,
        has_scores=not gives.answers,
    )
    adapted = network if gives.keeps_contract and takes == InputForm() else Adapter(network, takes, gives).to(device)
    adopted = Classifier(adapted, card, [*notes, *form_notes])
    adopted.own_names = _names_in_passing(wrappers, class_counts) if own_names is None else own_names
    adopted.forms, adopted.code_hashed, adopted.runs_on = (takes, gives), hashed, device
    return adopted


def _wrappers(model: Any, spec: str, given: Given) -> list[Any]:
    """From the outside in. Each worker has one device, and does its own tuning."""
    if isinstance(model, torch.export.ExportedProgram):
        return [model.module()]
    if is_onnx_session(model):
        return [OnnxNetwork(model, spec, given.form.layout or "CTHW")]
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return [model, *_wrappers(model.module, spec, given)]
    compiled = dict(model.named_children()).get("_orig_mod") if isinstance(model, nn.Module) else None
    return [model] if compiled is None else [model, *_wrappers(compiled, spec, given)]


def is_model(value: Any) -> bool:
    return (callable(value) and not isinstance(value, type)) or is_onnx_session(value)


def _converted(network: nn.Module) -> Callable[[], None]:
    """To float32. What is returned undoes that, and loses nothing of a 16-bit type."""
    lowered = [
        (module, name, tensor.dtype)
        for module in held_modules(network).values()
        for name, tensor in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
        if tensor.dtype in (torch.float16, torch.bfloat16)
    ]
    for module in held_modules(network).values():
        module.float()

    def undo() -> None:
        for module, name, dtype in lowered:
            tensor = getattr(module, name)
            tensor.data = tensor.data.to(dtype)

    return undo


def _precision_of(networks: Sequence[nn.Module]) -> Precision:
    types = {one.dtype for network in networks for one in network.parameters()}
    return "bfloat16" if torch.bfloat16 in types else "float16" if torch.float16 in types else "float32"


def _names_in_passing(wrappers: list[Any], class_counts: Mapping[str, int]) -> list[str] | None:
    """Those of transformers' `config.id2label`, or of `classes`. They may be left over from an earlier head."""
    by_output = getattr(_attribute(wrappers, "config"), "id2label", None)
    if isinstance(by_output, Mapping):
        listed = [by_output[output] for output in sorted(by_output, key=int)]
    else:
        listed = _attribute(wrappers, "classes")
    if not isinstance(listed, list | tuple) or not all(isinstance(name, str) for name in listed):
        return None
    is_unnamed = all(name == f"LABEL_{output}" for output, name in enumerate(listed))
    return (
        list(listed) if list(class_counts.values()) == [len(listed)] == [len(set(listed))] and not is_unnamed else None
    )


def _attribute(wrappers: list[Any], name: str) -> Any:
    value = next((found for module in wrappers if (found := getattr(module, name, None)) is not None), None)
    # A layer, a method or a switch may happen to be called `resize` or `fit`.
    return None if callable(value) or (name == "fit" and not isinstance(value, str)) else value


def _class_counts(names: Any) -> dict[str, int]:
    by_head = names if isinstance(names, Mapping) else {"": names}
    return {head: len(found) for head, found in by_head.items() if isinstance(found, Sized)}
