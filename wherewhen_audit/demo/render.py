"""Paints planted scenes, and says which pixels hold the evidence."""

import numpy as np

from wherewhen_audit.demo.scenes import Scenes
from wherewhen_audit.demo.world import CUE_NOUN, NUM_FRAMES, RECORDINGS_PER_KITCHEN, SIZE_PIXELS

RADIUS_PIXELS = 7.5
PATTERN_PERIOD_PIXELS = 4.0
CLIPS_PER_CHUNK = 16  # small enough to stay in the CPU's cache

TABLES = np.array(
    [
        (0.77, 0.75, 0.71),
        (0.71, 0.76, 0.67),
        (0.77, 0.71, 0.72),
        (0.69, 0.68, 0.65),
        (0.75, 0.77, 0.72),
        (0.55, 0.68, 0.80),
    ],
    np.float32,
)
WOOD = np.array((0.55, 0.38, 0.24), np.float32)
STICKER_RED = np.array((0.90, 0.25, 0.35), np.float32)
WARM_CAST = np.array((0.14, 0.0, -0.20), np.float32)
STRIPE_ANGLES = np.array([0, 2, 1, 3, 0], np.float32) * np.float32(np.pi / 4)  # by noun; the onion has rings

_PIXELS = np.arange(SIZE_PIXELS, dtype=np.float32) + 0.5
_X, _Y = np.meshgrid(_PIXELS, _PIXELS)
_PATCH = (np.abs(_X - 8) < 4) & (np.abs(_Y - 8) < 4)
# As much dark as light, so that a blur leaves no trace of it.
_PATCH_CHECKS = _PATCH * (1 - 2 * ((_X // 2 + _Y // 2) % 2))
_STICKER = np.clip(3 - np.hypot(_X - 42, _Y - 6), 0, 1)
_SHELF = (_Y > SIZE_PIXELS - 5).astype(np.float32)


def render(scenes: Scenes) -> np.ndarray:
    """RGB frames, uint8 (N, T, S, S, 3). A clip's pixels do not depend on the clips rendered with it."""
    starts = range(0, len(scenes), CLIPS_PER_CHUNK)
    return np.concatenate([_render_chunk(scenes[start : start + CLIPS_PER_CHUNK]) for start in starts])


def render_masks(scenes: Scenes) -> np.ndarray:
    """As `render`, with the object in white on black."""
    return np.repeat(object_pixels(scenes)[..., None], 3, -1) * np.uint8(255)


def object_pixels(scenes: Scenes) -> np.ndarray:
    """Bool (N, T, S, S): the object, which is the evidence for every noun and for every motion."""
    return np.hypot(*_from_centre(scenes)) < RADIUS_PIXELS + 0.5


def patch_pixels(scenes: Scenes) -> np.ndarray:
    """Bool (N, T, S, S): the scene patch, where a clip has one. A cast or a kitchen has no place to point at."""
    return _PATCH & (scenes.patch > 0)[:, None, None, None] & ~object_pixels(scenes)


def _from_centre(scenes: Scenes) -> tuple[np.ndarray, np.ndarray]:
    return _PIXELS - scenes.centre[..., 0, None, None], _PIXELS[:, None] - scenes.centre[..., 1, None, None]


def _render_chunk(scenes: Scenes) -> np.ndarray:
    """Works in (N, 3, T, S, S)."""
    x, y = _from_centre(scenes)
    distance = np.sqrt(x**2 + y**2)
    angle = STRIPE_ANGLES[scenes.noun][:, None, None, None]
    across = np.where((scenes.noun == CUE_NOUN)[:, None, None, None], distance, x * np.cos(angle) + y * np.sin(angle))
    pattern = 0.2 * np.cos(across * (2 * np.pi / PATTERN_PERIOD_PIXELS))
    pattern *= np.clip(RADIUS_PIXELS - 0.5 - distance, 0, 1)  # a plain rim
    cover = np.clip(RADIUS_PIXELS + 0.5 - distance, 0, 1)
    shadow = np.clip((RADIUS_PIXELS + 1.5 - np.sqrt((x - 0.7) ** 2 + (y - 1) ** 2)) / 2.5, 0, 1)

    video = _backdrop(scenes)[:, :, None] * ((1 - 0.2 * shadow) * (1 - cover))[:, None]
    video += (scenes.colour.transpose(0, 2, 1)[..., None, None] + pattern[:, None]) * cover[:, None]
    video *= (255 * (1 + scenes.cast[:, None] * WARM_CAST))[..., None, None, None]
    shape = (1, NUM_FRAMES, SIZE_PIXELS, SIZE_PIXELS)
    video += np.stack([np.random.default_rng(seed).integers(-1, 2, shape, np.int8) for seed in scenes.noise_seed])
    return np.stack(list(video.clip(0, 255).round().astype(np.uint8).swapaxes(0, 1)), axis=-1)


def _backdrop(scenes: Scenes) -> np.ndarray:
    """(N, 3, S, S). The clips of one recording share their light."""
    light_angle = (scenes.recording * (2 * np.pi / RECORDINGS_PER_KITCHEN)).astype(np.float32)[:, None, None]
    light = 1 + 0.12 * (np.cos(light_angle) * (_X / SIZE_PIXELS - 0.5) + np.sin(light_angle) * (_Y / SIZE_PIXELS - 0.5))
    light += 0.32 * scenes.patch[:, None, None] * _PATCH_CHECKS
    backdrop = TABLES[scenes.kitchen][..., None, None] * light[:, None]
    for colour, opacity, shape in ((WOOD, scenes.shelf, _SHELF), (STICKER_RED, scenes.sticker, _STICKER)):
        backdrop += (colour[:, None, None] - backdrop) * (opacity[:, None, None, None] * shape)
    return backdrop
