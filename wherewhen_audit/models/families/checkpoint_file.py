"""Reads a `torch.save` file without importing or running anything that it names.

`weights_only=True` refuses published checkpoints, which hold argparse, OmegaConf, Lightning and mmengine objects.
Here each such object is rebuilt as an inert record of its state, so that its settings can still be read.
"""

import collections
import functools
import hashlib
import pickle
import tarfile
import types
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.advice import OWN_MODEL_ADVICE
from wherewhen_audit.text import first_few, first_line

_TENSOR_BUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_parameter")


class _Inert(dict[Any, Any]):
    """Stands in for every foreign class, function and object. It keeps items and attributes, and does nothing."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> "_Inert":
        return _Inert()

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            self.update(state)

    def extend(self, items: Iterable[Any]) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if module == "torch._utils" and name in _TENSOR_BUILDERS:
            return functools.partial(getattr(torch._utils, name))  # a pickle can set attributes on what it is handed
        return _Inert


_INERT_PICKLE = types.SimpleNamespace(
    __name__=__name__, Unpickler=_Unpickler, load=lambda file, **options: _Unpickler(file, **options).load()
)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    sha256: str
    contents: Mapping[str, Any]
    weights: dict[str, Tensor]  # without the prefixes that DataParallel and torch.compile add

    @property
    def title(self) -> str:
        """The name that may carry settings. MIT's training script puts them in the name of the folder."""
        folder = self.path.parent.name
        return (
            f"{folder}/{self.path.name}" if self.path.name.startswith("ckpt") and "TSM_" in folder else self.path.name
        )

    def setting(self, *dotted_keys: str) -> Any:
        """The first of these entries that the file has, such as `hyper_parameters.data.frame_count`."""
        for dotted_key in dotted_keys:
            value: Any = self.contents
            for key in dotted_key.split("."):
                value = _unwrapped(value.get(key)) if isinstance(value, Mapping) else None
            if value is not None:
                return [_unwrapped(item) for item in value] if isinstance(value, list | tuple) else value
        return None


def _unwrapped(value: Any) -> Any:
    """OmegaConf wraps each container and each value in a node."""
    return value.get("_content", value.get("_val", value)) if isinstance(value, _Inert) else value


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        contents = load_file(path) if path.suffix == ".safetensors" else _unpickled(path)
    except (AuditError, PermissionError):
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise AuditError(
            f"{path} cannot be read as a PyTorch checkpoint ({first_line(error)}). "
            "If it was downloaded, download it again."
        ) from None
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Checkpoint(path, sha256, contents, _find_weights(path, contents))


def _unpickled(path: Path) -> Any:
    _refuse_archives(path)
    with warnings.catch_warnings(action="ignore"):
        return torch.load(path, map_location="cpu", pickle_module=_INERT_PICKLE, weights_only=False)


def _refuse_archives(path: Path) -> None:
    """torch.load would run a TorchScript archive and unpack a tar, both out of the unpickler's sight."""
    with path.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04"
    if is_zip:
        with zipfile.ZipFile(path) as archive:
            if any(name.lower().endswith("constants.pkl") for name in archive.namelist()):
                raise AuditError(f"{path} is a TorchScript archive, which holds code. {OWN_MODEL_ADVICE}")
    elif tarfile.is_tarfile(path):
        raise AuditError(f"{path} is an archive, not a checkpoint. Unpack it and give the checkpoint inside.")


def _find_weights(path: Path, contents: Any) -> dict[str, Tensor]:
    if isinstance(contents, Mapping):
        nested = (contents.get(key) for key in ("state_dict", "model_state", "model_state_dict", "model"))
        for found in (*nested, contents):
            if isinstance(found, Mapping) and found and all(isinstance(value, Tensor) for value in found.values()):
                return {str(key).replace("_orig_mod.", "").removeprefix("module."): found[key] for key in found}
    raise AuditError(
        f"{path} holds no state dict. A whole pickled model is never run: save its state_dict(). {OWN_MODEL_ADVICE}"
    )


def load_strictly(network: nn.Module, weights: Mapping[str, Tensor], source: Path) -> None:
    expected = network.state_dict()
    counters = {key: value for key, value in expected.items() if key.endswith("num_batches_tracked")}
    weights = {**counters, **weights}  # unused at inference, and absent from older files
    refuse_misfits(
        str(source),
        missing=expected.keys() - weights.keys(),
        unexpected=weights.keys() - expected.keys(),
        misshapen=[key for key in expected if key in weights and weights[key].shape != expected[key].shape],
    )
    network.load_state_dict(weights)


def refuse_misfits(source: str, **keys_by_problem: Iterable[str]) -> None:
    problems = [
        f"{len(keys)} {problem} ({first_few(keys)})"
        for problem, found in keys_by_problem.items()
        if (keys := sorted(found))
    ]
    if problems:
        raise AuditError(f"The keys of {source} do not fit its network: {'; '.join(problems)}. {OWN_MODEL_ADVICE}")
