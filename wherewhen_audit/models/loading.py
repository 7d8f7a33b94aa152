"""From a model's SPEC to a `Classifier`."""

import difflib
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from wherewhen_audit.datasets.nested import as_list
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, InputForm, OutputForm
from wherewhen_audit.models.advice import OWN_MODEL_ADVICE
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.families.blaming import blaming_user_code
from wherewhen_audit.models.families.checkpoint_file import read_checkpoint
from wherewhen_audit.models.families.huggingface import load_huggingface, locate_repository
from wherewhen_audit.models.families.image_encoder import load_encoder
from wherewhen_audit.models.families.onnx_file import file_sha256, open_session
from wherewhen_audit.models.families.published import PUBLISHED, PublishedModel
from wherewhen_audit.models.families.user_code import load_user_model
from wherewhen_audit.models.families.user_network import adopt
from wherewhen_audit.models.forms import as_options, rerouted
from wherewhen_audit.models.given import ClassNames, Given, GivenForm
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.schemas.config import flag
from wherewhen_audit.schemas.model_card import AS_GIVEN, Size
from wherewhen_audit.text import first_few

_PLUGINS = "wherewhen_audit.models"  # entry points: each takes the rest of a SPEC, and returns an nn.Module


@dataclass(frozen=True)
class ModelSource:
    """Where a model is built from."""

    kind: Literal["checkpoint", "huggingface", "code", "onnx", "plugin", "live", "encoder"]
    path: Path  # absolute
    remote_name: str = ""  # the SPEC that downloads it, if there is one
    factory_name: str = ""
    import_folders: tuple[Path, ...] = ()  # where a user's code finds their other modules
    network: Any = None  # a live one
    revision: str = ""  # of a download from the Hub

    @property
    def is_users(self) -> bool:
        return self.kind in ("code", "onnx", "plugin", "live")


@cpu_by_default()
def load_model(
    spec: str | os.PathLike[str],
    num_frames: int | None = None,
    resize: Size | None = None,
    input_size: Size | None = None,
    class_names: ClassNames | None = None,
) -> Classifier:
    """Load a module that maps RGB clips (B, 3, T, H, W) in [0, 1] to a dict of logits by head.

    `spec` is a published model's name (`epic100-tsm`, ...), a checkpoint or ONNX file, `hf:ID_OR_DIR`,
    `torchvision:NAME` or `FILE.py:FACTORY`.
    The other arguments give what the model does not say about itself. `class_names` is a list in
    the order of the outputs, or a dict of lists by head. The result's `num_frames`, `resize`, `input_size` and
    `class_names` (a dict by head, or None) are the settings that apply.
    """
    spec = os.fspath(spec)
    given = Given(PartialSampling(num_frames, resize, input_size), class_names=class_names)
    source = locate_model(spec)
    model = load_source(source, replace(given, form=GivenForm(keeps_scores=True)) if source.is_users else given)
    model.card = replace(model.card, spec=spec)
    if model.forms and isinstance(adapter := model.network, Adapter):  # a softmax is handed on as it is
        readings = adapter.gives.readings
        kept = {head: replace(one, kind="logits") for head, one in readings.items() if one.kind == "softmax"}
        adapter.gives = replace(adapter.gives, readings={**readings, **kept})
    # As a user's model carries them, so that a factory can return this one.
    vars(model).update(model.card.sampling.as_options(), class_names=model.card.class_names or None)
    return model


def locate_model(spec: str) -> ModelSource:
    """Downloads the model if it is published and not yet in the cache."""
    if spec.startswith("hf:"):
        return _on_the_hub("huggingface", spec.removeprefix("hf:"), "hf:")
    prefix, colon, _ = spec.partition(":")
    if colon and prefix in metadata.entry_points(group=_PLUGINS).names:
        return ModelSource("plugin", Path.cwd(), spec)
    if published := _torchvision_model(spec) if prefix == "torchvision" else PUBLISHED.get(spec):
        from wherewhen_audit.storage.downloads import fetch

        path = fetch(published.url, name=published.file_name, sha256_prefix=published.sha256_prefix)
        return ModelSource("checkpoint", path.absolute(), spec)
    file_name, _, factory_name = spec.rpartition(":")
    if spec.endswith((".py", ".py:")):
        raise AuditError(f"Name the function in {spec} that returns the model, as in {spec.rstrip(':')}:build_model.")
    is_code = file_name.endswith(".py")
    # Links are kept: a checkpoint's settings may be in the name that the user gave.
    path = Path(file_name if is_code else spec).expanduser().absolute()
    if is_code and path.is_file():
        path = path.resolve()
        return ModelSource("code", path, "", factory_name, tuple(dict.fromkeys([path.parent, Path.cwd()])))
    if path.is_file() and path.suffix.lower() == ".pt2":
        raise AuditError(f"{path} is an archive of torch.export, which may hold code. {OWN_MODEL_ADVICE}")
    if path.is_file():
        return ModelSource("onnx" if path.suffix.lower() == ".onnx" else "checkpoint", path)
    if path.is_dir():
        raise AuditError(
            f"The model {spec} is a folder. Give a checkpoint in it, or hf:{spec} for a Hugging Face model."
        )
    if is_code or path.suffix:
        raise AuditError(f"The model file {path} does not exist.")
    near = difflib.get_close_matches(spec.lower(), PUBLISHED, n=1)
    advice = f"Did you mean {near[0]}?" if near else f"The names are {', '.join(PUBLISHED)}."
    raise AuditError(f"The model {spec!r} is not a file, FILE.py:FACTORY, hf:ID_OR_DIR or a published name. {advice}")


def _torchvision_model(spec: str) -> PublishedModel:
    from wherewhen_audit.models.families.torchvision_video import published_model  # torchvision takes seconds to import

    return published_model(spec.partition(":")[2])


def locate_encoder(id_or_folder: str) -> ModelSource:
    return _on_the_hub("encoder", id_or_folder, "--encoder ")


def _on_the_hub(kind: Literal["huggingface", "encoder"], id_or_folder: str, prefix: str) -> ModelSource:
    """Its remote name has the commit, so that a worker elsewhere gets the same files."""
    folder = locate_repository(id_or_folder, prefix)
    if Path(id_or_folder).expanduser().is_dir():
        return ModelSource(kind, folder)
    pinned = f"{'hf:' * (kind == 'huggingface')}{id_or_folder.partition('@')[0]}@{folder.name}"
    return ModelSource(kind, folder, pinned, revision=folder.name)


def load_source(source: ModelSource, given: Given) -> Classifier:
    if source.kind == "encoder":
        _require_here(source.path)
        return load_encoder(source.path)
    model = _load_users(source, given) if source.is_users else _load_built_in(source, given)
    class_names, names_origin = given.class_names, given.names_origin
    counts = model.card.class_counts
    names = dict(model.card.class_names)
    if class_names is not None and model.card.has_scores:
        names |= _names_by_head(class_names, counts, names_origin)
    if names.keys() != counts.keys() and model.own_names is not None:
        names = _names_by_head(model.own_names, counts, f"class_names in {model.card.spec}") | names
    for head, head_names in names.items():
        if repeated := [name for name, count in Counter(head_names).items() if count > 1]:
            raise AuditError(f"Two of the model's {head} classes are called {repeated[0]!r}. Give each its own name.")
    own = model.card.class_names or model.own_names
    own_lists = own.values() if isinstance(own, Mapping) else [own]
    overrides = own is not None and not all(one in list(names.values()) for one in map(as_list, own_lists))
    model.card = replace(model.card, class_names=names, overrides_own_names=class_names is not None and overrides)
    return model.eval()


def load_as_listed(source: ModelSource, given: Given, may_take_a_list: bool) -> tuple[Classifier, Given]:
    """With what it was given in the end. PySlowFast's items hold even one clip in a list, as its models take it."""
    if may_take_a_list and not given.form.pathways and source.is_users:
        as_listed = replace(given, form=replace(given.form, pathways=(tuple(range(given.sampling.num_frames or 0)),)))
        with suppress(AuditError):
            return load_source(source, as_listed), as_listed
    return load_source(source, given), given


def _load_users(source: ModelSource, given: Given) -> Classifier:
    if source.kind == "code":
        _require_here(source.path)
        return load_user_model(source.path, source.factory_name, source.import_folders, given)
    if source.kind == "onnx":
        _require_here(source.path)
        model = adopt(open_session(source.path, given.device), str(source.path), given)
        model.tensors_sha256 = file_sha256(source.path)
        model.card = replace(model.card, family="onnx", weights_sha256=model.tensors_sha256)
        return model
    with seeded():
        if source.network is not None:
            return _adopt_live(source.network, given)
        prefix, _, name = source.remote_name.partition(":")
        with blaming_user_code(f"The package that adds {prefix}: models failed on {name!r}"):
            network = metadata.entry_points(group=_PLUGINS)[prefix].load()(name)
        return adopt(network, source.remote_name, given)


def live_name(model: Any) -> str:
    return getattr(model, "__name__", None) or type(model).__name__


def _adopt_live(network: Any, given: Given) -> Classifier:
    spec, notes = live_name(network), list[str]()
    if type(network).__module__.startswith("torchvision.models.video") and given.sampling.frame_rule != AS_GIVEN:
        from wherewhen_audit.models.families.torchvision_video import with_own_transforms

        given, notes = with_own_transforms(network, given)
    model = adopt(network, spec, given)
    model.notes += tuple(notes)
    return model


def _load_built_in(source: ModelSource, given: Given) -> Classifier:
    """A family knows its own form. Only its colours can be overridden."""
    _require_here(source.path)
    options = given.form.known()
    own = {
        "mean",
        "std",
        "channels",
        "batch_size",
        *(["layout"] if given.sampling.frame_rule == AS_GIVEN else []),
    }
    for name in options.keys() - own:
        if options[name] != "logits":
            raise AuditError(f"{flag(name)} is for your own networks, and {source.path} is built in. Leave it out.")
    is_hub = source.kind == "huggingface"
    model = load_huggingface(source.path, given) if is_hub else _load_checkpoint(source.path, given.sampling)
    takes = replace(model.takes or InputForm(), layout="CTHW")
    is_bgr = (given.form.channels or "bgr" * takes.bgr) == "bgr"
    wanted = InputForm(given.form.mean or takes.mean, given.form.std or takes.std, is_bgr)
    stated, form = (as_options(one, OutputForm()) for one in (takes, wanted))
    model.card = replace(model.card, form=form)
    model.states_preprocessing |= bool(source.remote_name) and not is_hub
    if form != stated:
        model.network = Adapter(model.network, rerouted(takes, wanted))
        changed = [name for name in ("mean", "std", "channels") if form.get(name) != stated.get(name)]
        model.notes += tuple(f"{flag(name)} overrides the model's own {stated.get(name, 'rgb')}." for name in changed)
    return model


def _require_here(path: Path) -> None:
    if not path.exists():
        raise AuditError(f"The model {path} does not exist here. Put it on a disk that every worker sees.")


def _load_checkpoint(path: Path, given: PartialSampling) -> Classifier:
    from wherewhen_audit.models.families.registry import CHECKPOINT_FAMILIES  # torchvision takes seconds to import

    checkpoint = read_checkpoint(path)
    for load in CHECKPOINT_FAMILIES.values():
        if (model := load(checkpoint, given)) is not None:
            return model
    raise AuditError(
        f"{path} is not a {' or '.join(CHECKPOINT_FAMILIES)} checkpoint in a published layout: its keys are "
        f"{first_few(checkpoint.weights)} {OWN_MODEL_ADVICE}"
    )


def _names_by_head(names: Any, counts: dict[str, int], origin: str) -> dict[str, list[str]]:
    heads = " and ".join(counts)
    if not isinstance(names, Mapping):
        if len(counts) > 1:
            raise AuditError(f"{origin} is one list, but the model has the heads {heads}. Give a list for each head.")
        names = dict.fromkeys(counts, names)
    elif len(names) == len(counts) == 1:
        names = dict(zip(counts, names.values(), strict=True))
    by_head = {}
    for head, head_names in names.items():
        if isinstance(head_names, str | set | Mapping | os.PathLike) or not isinstance(head_names, Iterable):
            raise AuditError(
                f"{origin} must be a list of names in the order of the outputs, or a dict of lists by head."
            )
        if head not in counts:
            raise AuditError(f"{origin} has names for the head {head!r}, but the model has only {heads}.")
        by_head[head] = [str(name) for name in head_names]
        if len(by_head[head]) != counts[head]:
            raise AuditError(
                f"{origin} has {len(by_head[head])} names, but the model has {counts[head]} {head} outputs. "
                "Give one name for each output, in order."
            )
    return by_head
