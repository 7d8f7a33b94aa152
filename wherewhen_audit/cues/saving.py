"""Cues as safetensors bytes, which hold numbers and text and never code. They name each field of a cue."""

import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue
from wherewhen_audit.cues.registry import KINDS
from wherewhen_audit.storage.migrations.retired import RETIRED_KINDS

_FORMAT = 1


def can_be_saved(cue: Cue) -> bool:
    return not any(callable(getattr(cue, field.name)) for field in fields(cue))


def cues_as_bytes(cues: Mapping[str, Cue], about: Mapping[str, Any] | None = None) -> bytes:
    """`about` says how they are to be used, such as on BGR clips. The cues themselves are always RGB."""
    tensors: dict[str, Tensor] = {}
    entries = []
    for number, (name, cue) in enumerate(cues.items()):
        values = {field.name: getattr(cue, field.name) for field in fields(cue)}
        tensors |= {f"{number}.{key}": _packed(values.pop(key)) for key in list(values) if torch.is_tensor(values[key])}
        entries.append({"name": name, "type": cue.kind.saved_as, "values": values})
    stated = {name: value for name, value in (about or {}).items() if value is not None}
    index = json.dumps({"format": _FORMAT, "cues": entries} | stated).encode()
    return safetensors.torch.save(tensors | {"index": torch.tensor(list(index), dtype=torch.uint8)})


def cues_from_bytes(content: bytes) -> dict[str, Cue]:
    """Raises ValueError for anything else."""
    try:
        tensors = safetensors.torch.load(content)
        index = _index(tensors)
        if index["format"] != _FORMAT:
            raise ValueError(f"it has format {index['format']}, and this release reads {_FORMAT}")
        cues = {}
        for number, entry in enumerate(index["cues"]):
            own = {key.partition(".")[2]: one for key, one in tensors.items() if key.startswith(f"{number}.")}
            unpacked: dict[str, Any] = {key: one / 255 if one.dtype == torch.uint8 else one for key, one in own.items()}
            cues[entry["name"]] = KINDS[RETIRED_KINDS.get(entry["type"], entry["type"])](**entry["values"], **unpacked)
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error
    return cues


def saved_with(content: bytes) -> dict[str, Any]:
    return _index(safetensors.torch.load(content))


def cue_from_bytes(content: bytes) -> Cue:
    [cue] = cues_from_bytes(content).values()
    return cue


def _index(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    return json.loads(bytes(tensors["index"].tolist()))


def _packed(tensor: Tensor) -> Tensor:
    """A stack of pictures goes into bytes."""
    packed = tensor.float() if tensor.ndim < 4 else (tensor.clamp(0, 1) * 255).round().byte()
    return packed.clone(memory_format=torch.contiguous_format)
