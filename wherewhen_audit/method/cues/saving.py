"""Cues as safetensors bytes, which hold numbers and text and never code."""

import inspect
import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from wherewhen_audit.method.cues import registry  # noqa: F401  defines every type of cue
from wherewhen_audit.method.cues.cue import Cue
from wherewhen_audit.method.cues.pixels import fitted

_FORMAT = 1
_STACK_SIDE_PIXELS = 128  # a stack of pictures is stored no larger, in bytes


def can_be_saved(cue: Cue) -> bool:
    return not any(callable(getattr(cue, field.name)) for field in fields(cue))


def cues_as_bytes(cues: Mapping[str, Cue]) -> bytes:
    tensors: dict[str, Tensor] = {}
    entries = []
    for number, (name, cue) in enumerate(cues.items()):
        values = {field.name: getattr(cue, field.name) for field in fields(cue)}
        tensors |= {f"{number}.{key}": _packed(values.pop(key)) for key in list(values) if torch.is_tensor(values[key])}
        entries.append({"name": name, "type": type(cue).__name__, "values": values})
    index = json.dumps({"format": _FORMAT, "cues": entries}).encode()
    return safetensors.torch.save(tensors | {"index": torch.tensor(list(index), dtype=torch.uint8)})


def cues_from_bytes(content: bytes) -> dict[str, Cue]:
    """Raises ValueError for anything else."""
    try:
        tensors = safetensors.torch.load(content)
        index = json.loads(bytes(tensors["index"].tolist()))
        if index["format"] != _FORMAT:
            raise ValueError(f"it has format {index['format']}, and this release reads {_FORMAT}")
        types, cues = {one.__name__: one for one in _types(Cue) if not inspect.isabstract(one)}, {}
        for number, entry in enumerate(index["cues"]):
            own = {key.partition(".")[2]: one for key, one in tensors.items() if key.startswith(f"{number}.")}
            unpacked = {key: one / 255 if one.dtype == torch.uint8 else one for key, one in own.items()}
            cues[entry["name"]] = types[entry["type"]](**entry["values"], **unpacked)
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error
    return cues


def _packed(tensor: Tensor) -> Tensor:
    if tensor.ndim < 4:
        return tensor.float().clone(memory_format=torch.contiguous_format)
    scale = min(1, _STACK_SIDE_PIXELS / min(tensor.shape[2:]))
    like = torch.empty([round(scale * length) for length in tensor.shape[2:]])
    return (torch.stack([fitted(picture, like) for picture in tensor]).clamp(0, 1) * 255).round().byte().contiguous()


def _types(base: Any) -> Iterator[Any]:
    for derived in base.__subclasses__():
        yield derived
        yield from _types(derived)
