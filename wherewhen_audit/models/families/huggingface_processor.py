"""The resizing and normalisation that a Hugging Face repository states, read from its own files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import Size, sides

_BILINEAR = 2  # PIL's number for it


@dataclass(frozen=True)
class Preprocessing:
    resize: Size  # the short side, or both if frames are squashed
    mean: Sequence[float]  # of pixels in [0, 1]
    std: Sequence[float]
    white: float = 1.0  # a white pixel's value before the mean is taken away
    offset: bool = False  # whether 1 is taken away too
    bgr: bool = False
    num_frames: int | None = None
    frames_per_second: float | None = None
    is_stated: bool = False  # by a file, and not only usual


def read_preprocessing(folder: Path, input_size: Size, usual: Preprocessing) -> tuple[Preprocessing, list[str]]:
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
    if processor.get("resample", _BILINEAR) != _BILINEAR:
        notes.append(f"The model's processor states resample={processor['resample']}. The audit resizes bilinearly.")
    frames = processor if processor.get("do_sample_frames") else {}
    is_bgr = bool(processor.get("do_flip_channel_order"))
    if is_bgr:  # it flips last, so its mean and std are in RGB order
        mean, std = mean[::-1], std[::-1]
    is_stated = bool(processor.get("image_mean")) or processor.get("do_normalize") is False
    stated = Preprocessing(resize, mean, std, bgr=is_bgr, is_stated=is_stated)
    return replace(stated, num_frames=frames.get("num_frames"), frames_per_second=frames.get("fps")), notes


def _resize(processor: dict[str, Any], input_size: Size, notes: list[str]) -> Size | None:
    size, crop = processor.get("size"), processor.get("crop_size")
    if not size or processor.get("do_resize") is False:
        return None
    resize = _size(size)
    output_size = _size(crop) if crop and processor.get("do_center_crop", True) else resize
    if sides(output_size) != sides(input_size):
        notes.append(f"The model's processor gives {output_size} px but its config takes {input_size}, which is used.")
    height, width = (round(side * min(sides(input_size)) / min(sides(output_size))) for side in sides(resize))
    return (height, width) if isinstance(resize, tuple) else height


def _size(size: Any) -> Size:
    if isinstance(size, dict):
        return (
            int(size["shortest_edge"]) if size.get("shortest_edge") else _size([size.get("height"), size.get("width")])
        )
    return (int(size[0]), int(size[-1])) if isinstance(size, list) else int(size)


def _normalisation(
    processor: dict[str, Any], usual: Preprocessing, notes: list[str]
) -> tuple[list[float], list[float]]:
    mean, std = processor.get("image_mean") or usual.mean, processor.get("image_std") or usual.std
    if processor.get("do_normalize") is False:
        mean, std = 0, 1
    elif not processor.get("image_mean"):
        notes.append(f"The model has no processor file with its normalisation. Assuming mean {mean} and std {std}.")
    if processor.get("do_rescale") is False:  # the caller scaled the pixels, unless the mean shows that nobody did
        white, offset = 255.0 if np.max(mean) > 1 else 1.0, False
    else:
        white = 255 * (processor.get("rescale_factor") or usual.white / 255)
        offset = processor.get("offset", usual.offset)
    return ((np.broadcast_to(mean, 3) + offset) / white).tolist(), (np.broadcast_to(std, 3) / white).tolist()


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        contents = json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise AuditError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(contents, dict):
        raise AuditError(f"{path} holds a {type(contents).__name__}, not a JSON object.")
    return contents
