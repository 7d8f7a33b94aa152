"""A user's own network, from their file or from their Python session."""

import contextlib
import traceback
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch import nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, InputForm, OutputForm
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import CPU, choose_device, device_of, visible_gpus
from wherewhen_audit.models.fingerprint import attributes_sha256, network_sha256
from wherewhen_audit.models.forms import FormFinder, as_options
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.modules import held_modules, move
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling
from wherewhen_audit.models.videos import noise_video
from wherewhen_audit.schemas.model_card import AS_GIVEN, ModelCard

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
    network: nn.Module,
    spec: str,
    given: Given,
    blaming: Blaming = blaming_user_code,
    *,
    hashes_attributes: bool = False,
) -> Classifier:
    """Converts the network to float32 and evaluation mode, and runs it on the device where it is."""
    wrappers = _wrappers(network)
    network = wrappers[-1]
    if any(tensor.is_inference() for tensor in network.parameters()):
        raise AuditError(f"The model {spec} was built in torch.inference_mode(). Build it outside, or in no_grad().")
    for module in held_modules(network).values():
        module.float()
        module.eval()
    stated = PartialSampling(**{field.name: _attribute(wrappers, field.name) for field in fields(PartialSampling)})
    sampling, notes = settle_sampling(spec, given.sampling, stated)
    own_names = _attribute(wrappers, "class_names")
    hashed: tuple[str, ...] = ()
    if hashes_attributes:  # after one pass, so that it covers whatever a pass leaves in the modules
        with contextlib.suppress(Exception), torch.no_grad():
            network(noise_video(sampling).to(device_of(network)))
        hashed = (attributes_sha256(network),)

    clip_shape = (sampling.num_frames, *sampling.frame_size)
    counts = _class_counts(own_names if given.class_names is None else given.class_names)
    if not counts and sampling.frame_rule == AS_GIVEN and given.dataset_names.get("action"):
        counts = {"": len(given.dataset_names["action"])}

    def forms_on(device: torch.device) -> tuple[InputForm, OutputForm, list[str]]:
        finder = FormFinder(network, clip_shape, device, given.form, counts, list(given.dataset_names))
        return *(given.forms or finder.find()), finder.notes

    device = device_of(network)
    layout = given.form.layout or "CTHW"
    sizes = dict(zip("CTHW", (3, *clip_shape), strict=True))
    shape = f"(B, {', '.join(layout).replace('C', '3')}) = {(1, *(sizes[axis] for axis in layout))}"
    with blaming(f"The model {spec} failed on a clip of shape {shape}", _INPUT_ADVICE):
        try:
            takes, gives, form_notes = forms_on(device)
        except RuntimeError:  # its forward pass may send the clips to a GPU
            if device != CPU or not visible_gpus() or (device := choose_device(given.device)) == CPU:
                raise
            move(network, device)
            takes, gives, form_notes = forms_on(device)

    form = as_options(takes, gives)
    class_counts = {head: reading.class_count for head, reading in gives.readings.items()}
    card = ModelCard(spec, "user", network_sha256(network), sampling, class_counts, {}, form=form)
    adapted = network if gives.keeps_contract and takes == InputForm() else Adapter(network, takes, gives).to(device)
    model = Classifier(adapted, card, [*notes, *form_notes])
    model.own_names, model.forms, model.code_hashed = own_names, (takes, gives), hashed
    model.runs_on = device
    return model


def _wrappers(network: nn.Module) -> list[nn.Module]:
    """From the outside in. Each worker has one device, and does its own tuning."""
    if isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return [network, *_wrappers(network.module)]
    compiled = dict(network.named_children()).get("_orig_mod")
    return [network] if compiled is None else [network, *_wrappers(compiled)]


def _attribute(wrappers: list[nn.Module], name: str) -> Any:
    value = next((found for module in wrappers if (found := getattr(module, name, None)) is not None), None)
    # A layer, a method or a switch may happen to be called `resize` or `fit`.
    return None if callable(value) or (name == "fit" and not isinstance(value, str)) else value


def _class_counts(names: Any) -> dict[str, int]:
    by_head = names if isinstance(names, Mapping) else {"": names}
    return {head: len(found) for head, found in by_head.items() if isinstance(found, Sized)}
