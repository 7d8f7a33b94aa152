"""A user's own model: `FILE.py:FACTORY`."""

import ast
import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.contract import Classifier, as_heads
from wherewhen_audit.models.devices import device_of
from wherewhen_audit.models.fingerprint import network_sha256
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling
from wherewhen_audit.models.videos import noise_video
from wherewhen_audit.schemas.model_card import ModelCard, Sampling

_ATTRIBUTES = ("class_names", *(field.name for field in fields(PartialSampling)))
_MODULE_NAME = "wherewhen_user_model"  # not the file's own name, which may be that of an installed module
_neighbours: dict[str, Path] = {}  # the user's own modules that the last model file imported
_folders: list[Path] = []  # where they were sought


def load_user_model(
    file: Path, factory_name: str, import_folders: Sequence[Path], given: PartialSampling
) -> Classifier:
    spec = f"{file}:{factory_name}"
    with seeded(), _importing_from(import_folders):
        network = _build(file, factory_name)
        stated = PartialSampling(**{field.name: _attribute(network, field.name) for field in fields(PartialSampling)})
        sampling, notes = settle_sampling(spec, given, stated)
        class_counts = _count_classes(network, sampling, file)
    code = {path: path.read_bytes() for path in (file, *(path for _, path in sorted(_neighbours.items())))}
    tensors_sha256 = network_sha256(network)
    # Parsed and printed again, so that a new comment does not make it another model.
    identity = [tensors_sha256, factory_name, *(ast.unparse(ast.parse(text)) for text in code.values())]
    sha256 = hashlib.sha256("\0".join(identity).encode()).hexdigest()
    model = Classifier(network, ModelCard(spec, "user", sha256, sampling, class_counts, {}), notes)
    model.code, model.tensors_sha256 = code, tensors_sha256
    return model


def _build(file: Path, factory_name: str) -> nn.Module:
    module = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)
    module.__file__ = str(file)
    with _blaming(file, f"Importing {file} failed"):
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    factory = getattr(module, factory_name, None)
    if not callable(factory) or isinstance(factory, nn.Module):
        own = [name for name, v in vars(module).items() if callable(v) and getattr(v, "__module__", "") == _MODULE_NAME]
        raise AuditError(
            f"{file} has no function {factory_name!r}. Name one that takes no argument and returns the model; "
            f"the file defines {', '.join(own) or 'none'}."
        )
    with _blaming(file, f"{factory_name}() in {file} failed"):
        network = factory()
    if not isinstance(network, nn.Module):
        raise AuditError(f"{factory_name}() in {file} returned {type(network).__name__}, not a torch.nn.Module.")
    if isinstance(network, nn.DataParallel):  # each worker has one device
        for name in vars(network).keys() & _ATTRIBUTES:
            setattr(network.module, name, getattr(network, name))
        network = network.module
    network.float()
    network.eval()  # apart from the return: a user's train() may return None
    return network


def _attribute(network: nn.Module, name: str) -> Any:
    value = getattr(network, name, None)
    if callable(value):  # a layer or a method that happens to be called `resize`
        return None
    is_square = isinstance(value, tuple | list) and len(value) == 2 and value[0] == value[1]
    return value[0] if is_square else value  # type: ignore[index]


def _count_classes(network: nn.Module, sampling: Sampling, file: Path) -> dict[str, int]:
    """Runs one clip of noise, on the device where the factory left the model."""
    noise = noise_video(sampling).to(device_of(network))
    failure = f"The model in {file} failed on a clip of shape (B, 3, T, H, W) = {tuple(noise.shape)}"
    with _blaming(file, failure, "Check that layout, --num-frames and --input-size."), torch.no_grad():
        output = network(noise)
    logits = as_heads(output)
    for head, scores in logits.items():
        if len(scores) != 1 or scores.shape[1] < 2:
            raise AuditError(
                f"For one clip, the model in {file} returned {head} logits of shape {tuple(scores.shape)}. "
                "It must return one row a clip (average any per-frame rows), with two or more classes."
            )
    return {head: scores.shape[1] for head, scores in logits.items()}


@contextmanager
def _blaming(file: Path, what_failed: str, advice: str = "") -> Iterator[None]:
    """Reports an error in the user's code with the last of their own lines that it passed through."""
    try:
        yield
    except (Exception, SystemExit) as error:  # a training script may parse arguments when it is imported
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if f.filename == str(file) or _is_neighbour(Path(f.filename))]
        where = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        raise AuditError(f"{what_failed}{where}: {type(error).__name__}: {error}. {advice}".strip()) from error


def _is_neighbour(path: Path) -> bool:
    installed = "site-packages" in path.parts or path.is_relative_to(Path(__file__).parents[2])
    return path.suffix == ".py" and any(map(path.is_relative_to, _folders)) and not installed and path.is_file()


@contextmanager
def _importing_from(folders: Sequence[Path]) -> Iterator[None]:
    """The folders stay on the path afterwards, as a script's does: a model may import when it runs."""
    for name in _neighbours:  # another model may have a module of the same name, or this one may have been edited
        sys.modules.pop(name, None)
    _neighbours.clear()
    _folders[:] = folders
    # The working folder comes last, so that a stray `queue.py` or `datasets/` there hides nothing installed.
    first, *others = map(str, folders)
    sys.path[:] = dict.fromkeys([first, *sys.path, *others])
    importlib.invalidate_caches()
    before = {*sys.modules, _MODULE_NAME}
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            path = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            # By its name too: Python itself may be installed somewhere under a folder.
            if _is_neighbour(path) and name.split(".")[0] not in sys.stdlib_module_names:
                _neighbours[name] = path
