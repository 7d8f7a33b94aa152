"""Options that hold several values, from a flag's text or from a list."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer

from wherewhen_audit.schemas.model_card import SAMPLING_LIMITS, as_size


def _listed(value: Any, separators: str = ",") -> list[Any]:
    if isinstance(value, str):
        return [word.strip() for word in re.split(f"[{separators}]", value.strip(" ()[]"))]
    if hasattr(value, "tolist"):  # a tensor or an array
        return value.reshape(-1).tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _size(name: str) -> BeforeValidator:
    low, high = SAMPLING_LIMITS[name]

    def read(value: Any) -> Any:
        words = [str(word) for word in _listed(value, "xX,")]
        if len(words) > 2 or not all(word.isdecimal() and low <= int(word) <= high for word in words):
            raise ValueError(f"Input should be a side, or HEIGHTxWIDTH, in whole pixels from {low} to {high}")
        return as_size(int(words[0]), int(words[-1]))

    return BeforeValidator(read)


def _by_channel(value: Any) -> list[Any]:
    values = _listed(value)
    if len(values) not in (1, 3):
        raise ValueError("Input should be one number, or three with commas between")
    return values * (3 // len(values))


def _layout(value: Any) -> str:
    axes = re.sub(r"^[BN]|[^A-Z]", "", str(value).upper().strip(" (["))
    if sorted(axes) != sorted("CTHW"):
        raise ValueError("Input should be the letters C, T, H and W, in the order of a clip's axes")
    return axes


def _heads(value: Any) -> dict[str, str]:
    """`KEY` or `HEAD=KEY`, where a key is a name or a position in the model's output."""
    if isinstance(value, Mapping):
        return {str(head): str(key) for head, key in value.items()}
    entries = [[part.strip() for part in str(entry).split("=", 1)] for entry in _listed(value)]
    heads = {entry[0] if len(entry) == 2 or _names_a_head(entry[0]) else "action": entry[-1] for entry in entries}
    if len(heads) < len(entries) or not all(heads) or not all(heads.values()):
        raise ValueError("Input should give each head its own name, as in verb=0,noun=1")
    return heads


def _names_a_head(key: str) -> bool:
    return not key.isdecimal() and key != "logits"


def _item_keys(value: Any) -> Any:
    roles = {"video", "label", "group", "view"}
    if not isinstance(value, Mapping) or not value.keys() <= roles or isinstance(value.get("view"), str):
        raise ValueError("Input should be a dict of keys or positions for video, label, group and view: {'label': 2}")
    return value


def _names(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(head): _names(names) for head, names in value.items()}
    if isinstance(value, set | frozenset):
        raise ValueError("Input should be a list, in the order of the model's outputs")
    return [str(name) for name in _listed(value)]


def _box(value: Any) -> list[float]:
    with suppress(TypeError, ValueError):
        left, top, right, bottom = sides = [float(side) for side in _listed(value)]
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return sides
    raise ValueError("Input should be left, top, right and bottom, as shares of the frame: 0.7,0,1,0.2")


def _clip_ids(value: Any) -> Any:
    """Text stays as it is, since only the dataset tells an id from a path."""
    if hasattr(value, "folder"):  # a run
        return value.folder.location
    if hasattr(value, "columns"):
        if "clip_id" not in value.columns:
            raise ValueError("Input should have a column clip_id")
        value = value["clip_id"]
    if isinstance(value, str):
        if not value.strip():
            raise ValueError("Input should be ids, a file or a run. Leave it out for the usual sample")
        return value
    ids = value.tolist() if hasattr(value, "tolist") else value
    return sorted({str(one) for one in (ids if isinstance(ids, Iterable) else [ids])})


def _device(value: Any) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name := str(value)):  # a torch.device too
        raise ValueError("Input should be auto, cpu, cuda, or one GPU as in cuda:1")
    return name


def _edits(value: Any) -> Any:
    if isinstance(value, str) or (isinstance(value, list | tuple) and [callable(one) for one in value] == [True] * 2):
        return value
    raise ValueError("Input should be a Python file, or a pair of functions (add, remove)")


def _edits_as_stored(value: Any) -> Any:
    return value if isinstance(value, str) else [getattr(edit, "__qualname__", type(edit).__name__) for edit in value]


_Finite = Annotated[float, Field(allow_inf_nan=False)]

Resize = Annotated[int | tuple[int, int], _size("resize")]
InputSize = Annotated[int | tuple[int, int], _size("input_size")]
Mean = Annotated[tuple[_Finite, ...], BeforeValidator(_by_channel)]
Std = Annotated[tuple[Annotated[_Finite, Field(gt=0)], ...], BeforeValidator(_by_channel)]
Layout = Annotated[str, BeforeValidator(_layout)]
Heads = Annotated[dict[str, str], BeforeValidator(_heads)]
ItemKeys = Annotated[dict[str, int | str], BeforeValidator(_item_keys)]
Pathways = Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(_listed)]
ClassNames = Annotated[list[str] | dict[str, list[str]], BeforeValidator(_names)]
Device = Annotated[str, BeforeValidator(_device)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
ClipIds = Annotated[str | tuple[str, ...], BeforeValidator(_clip_ids)]
Box = Annotated[tuple[float, ...], BeforeValidator(_box)]
Edits = Annotated[
    str | tuple[Callable[..., Any], Callable[..., Any]], BeforeValidator(_edits), PlainSerializer(_edits_as_stored)
]
