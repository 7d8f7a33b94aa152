"""The resizing and normalisation that a Hugging Face repository states, read from its own files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wherewhen_audit.errors import AuditError


@dataclass(frozen=True)
class Preprocessing:
    resize: int  # short side
    mean: Sequence[float]  # of pixels in [0, 1]
    std: Sequence[float]


def read_preprocessing(folder: Path, input_size: int, usual: Preprocessing) -> tuple[Preprocessing, list[str]]:
    """`usual` fills in what the files leave out: the defaults of transformers' processor classes fit no weights."""
    nested = read_json(folder / "processor_config.json")
    processor = (
        nested.get("video_processor")
        or read_json(folder / "video_preprocessor_config.json")
        or nested.get("image_processor")
        or read_json(folder / "preprocessor_config.json")
    )
    notes: list[str] = []
    try:
        resize = _resize(processor, input_size, notes) or usual.resize
        mean, std = _normalisation(processor, usual, notes)
    except (TypeError, ValueError) as error:
        raise AuditError(f"The processor file in {folder} has a size, mean or std that is unusable: {error}.") from None
    return Preprocessing(resize, mean, std), notes


def _resize(processor: dict[str, Any], input_size: int, notes: list[str]) -> int | None:
    size, crop = processor.get("size"), processor.get("crop_size")
    if isinstance(size, list) or (isinstance(size, dict) and not size.get("shortest_edge")):
        notes.append("The model's processor stretches frames to a fixed shape. The audit keeps their aspect and crops.")
    if not size:
        return None
    resize = _side(size)
    output_size = _side(crop) if crop and processor.get("do_center_crop", True) else resize
    if output_size != input_size:
        notes.append(f"The model's processor gives {output_size} px but its config takes {input_size}, which is used.")
    return round(resize * input_size / output_size)


def _side(size: Any) -> int:
    if isinstance(size, dict):
        return int(size.get("shortest_edge") or size.get("height"))  # type: ignore[arg-type]
    return int(np.min(size))


def _normalisation(
    processor: dict[str, Any], usual: Preprocessing, notes: list[str]
) -> tuple[list[float], list[float]]:
    mean, std = processor.get("image_mean") or usual.mean, processor.get("image_std") or usual.std
    if processor.get("do_normalize") is False:
        mean, std = 0, 1
    elif not processor.get("image_mean"):
        notes.append(f"The model has no processor file with its normalisation. Assuming mean {mean} and std {std}.")
    if processor.get("do_rescale") is False:  # the caller scaled the pixels, unless the mean shows that nobody did
        white = 255.0 if np.max(mean) > 1 else 1.0
    else:
        white = 255 * (processor.get("rescale_factor") or 1 / 255)
    return (np.broadcast_to(mean, 3) / white).tolist(), (np.broadcast_to(std, 3) / white).tolist()


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        contents = json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise AuditError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(contents, dict):
        raise AuditError(f"{path} holds a {type(contents).__name__}, not a JSON object.")
    return contents
