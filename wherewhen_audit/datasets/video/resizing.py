"""A decoded picture as the model's input."""

import math

import numpy as np
from PIL import Image

from wherewhen_audit.schemas.model_card import Sampling


def resize_and_crop(image: Image.Image, sampling: Sampling) -> np.ndarray:
    """Resizes as `fit` says, then takes the centre, with torchvision's rounding. Only that centre is computed."""
    height, width = sampling.frame_size
    resized_height, resized_width = _resized_size(image, sampling)
    left, right, columns = _span(image.width, resized_width, width)
    top, bottom, rows = _span(image.height, resized_height, height)
    size, box = (columns, rows), (left, top, right, bottom)
    if sampling.antialias:
        picture = image.resize(size, Image.Resampling.BILINEAR, box)
    else:  # unlike `resize`, `transform` reads only the four nearest pixels, as OpenCV does
        picture = image.transform(size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)
    bars = [(spare // 2, spare - spare // 2) for spare in (height - rows, width - columns, 0)]
    return np.pad(np.asarray(picture), bars) if size != (width, height) else np.asarray(picture)


def crop_box(image: Image.Image, sampling: Sampling) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of what `resize_and_crop` gives, with its bars, as shares of the picture."""
    sides = []
    for resized_pixels, crop_pixels in zip(_resized_size(image, sampling), sampling.frame_size, strict=True):
        start, _, filled = _span(1, resized_pixels, crop_pixels)
        start -= (crop_pixels - filled) // 2 / resized_pixels
        sides.append((start, start + crop_pixels / resized_pixels))
    (top, bottom), (left, right) = sides
    return left, top, right, bottom


def _resized_size(image: Image.Image, sampling: Sampling) -> tuple[int, int]:
    (height, width), (crop_height, crop_width) = sampling.resized_size, sampling.frame_size
    if sampling.fit == "squash":
        return height, width
    if sampling.fit == "pad":
        scale = min(height / image.height, width / image.width)
        return max(1, round(scale * image.height)), max(1, round(scale * image.width))
    short = min(image.size)
    # An oblong crop may need more than `resize` gives.
    side = max(height, math.ceil(crop_height * short / image.height), math.ceil(crop_width * short / image.width))
    return side * image.height // short, side * image.width // short


def _span(source_pixels: int, resized_pixels: int, crop_pixels: int) -> tuple[float, float, int]:
    """Along one axis: where the crop starts and stops in the source, and how many pixels it fills."""
    filled = min(resized_pixels, crop_pixels)
    offset = round((resized_pixels - filled) / 2)
    return offset * source_pixels / resized_pixels, (offset + filled) * source_pixels / resized_pixels, filled


def mask_as_input(mask: Image.Image, sampling: Sampling) -> np.ndarray:
    """(H, W), boolean, from a picture of one bit a pixel."""
    return resize_and_crop(mask.convert("RGB"), sampling)[..., 0] > 127
