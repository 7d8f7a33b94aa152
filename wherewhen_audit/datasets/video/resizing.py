"""A decoded picture as the model's input."""

import numpy as np
from PIL import Image

from wherewhen_audit.schemas.model_card import Sampling


def resize_and_crop(image: Image.Image, sampling: Sampling) -> np.ndarray:
    """Short side to `resize`, then the central square, with torchvision's rounding. Only that square is computed."""
    left, right = _crop_in_source(image.width, min(image.size), sampling)
    top, bottom = _crop_in_source(image.height, min(image.size), sampling)
    size, box = (sampling.input_size, sampling.input_size), (left, top, right, bottom)
    if sampling.antialias:
        return np.asarray(image.resize(size, Image.Resampling.BILINEAR, box))
    # Unlike `resize`, `transform` reads only the four nearest pixels, as OpenCV does.
    return np.asarray(image.transform(size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR))


def _crop_in_source(side: int, short_side: int, sampling: Sampling) -> tuple[float, float]:
    resized = sampling.resize * side // short_side
    offset = round((resized - sampling.input_size) / 2)
    return offset * side / resized, (offset + sampling.input_size) * side / resized
