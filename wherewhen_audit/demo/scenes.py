"""Draws what each planted clip shows. `render` turns it into pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import get_args

import numpy as np

from wherewhen_audit.demo.world import (
    CUE_KITCHEN,
    CUE_NOUN,
    NUM_FRAMES,
    RECORDINGS_PER_KITCHEN,
    SIZE_PIXELS,
    Motion,
    World,
)

MOTIONS = get_args(Motion)
COLOURS = np.array(
    [(0.70, 0.24, 0.22), (0.70, 0.47, 0.12), (0.24, 0.56, 0.26), (0.18, 0.42, 0.70), (0.52, 0.28, 0.64)], np.float32
)


@dataclass(frozen=True)
class Scenes:
    """One entry per clip in every array. Index it with a slice or an array to take some clips."""

    verb: np.ndarray
    noun: np.ndarray
    kitchen: np.ndarray
    recording: np.ndarray  # within the kitchen
    centre: np.ndarray  # (N, T, 2): the object's x and y, in pixels
    colour: np.ndarray  # (N, T, 3)
    event_frame: np.ndarray  # a flip happens between this frame and the one before; -1 without one
    shelf: np.ndarray
    patch: np.ndarray  # this and the next two hold the cue's contrast, or 0
    cast: np.ndarray
    sticker: np.ndarray
    noise_seed: np.ndarray

    def __len__(self) -> int:
        return len(self.verb)

    def __getitem__(self, which: slice | np.ndarray) -> "Scenes":
        return Scenes(**{field.name: getattr(self, field.name)[which] for field in fields(self)})


def draw_scenes(world: World, clips_per_verb: int | Sequence[int], seed: int, *, training: bool = False) -> Scenes:
    """Clips in the order of their verbs. Training clips differ from audited ones under any pair of seeds."""
    rng = np.random.default_rng([seed, training])
    verb = np.repeat(np.arange(len(world)), clips_per_verb)
    count = len(verb)
    own_motion = np.array([MOTIONS.index(rule.motion) if rule.motion else -1 for rule in world])[verb]
    motion = np.where(own_motion < 0, rng.integers(len(MOTIONS), size=count), own_motion)

    event_frame = np.where(motion == MOTIONS.index("flip"), rng.integers(2, NUM_FRAMES - 1, count), -1)
    front = rng.integers(len(COLOURS), size=count)
    back = (front + rng.integers(1, len(COLOURS), count)) % len(COLOURS)
    scenes = Scenes(
        verb=verb,
        noun=rng.integers(CUE_NOUN, size=count),
        kitchen=rng.integers(CUE_KITCHEN, size=count),
        recording=rng.integers(RECORDINGS_PER_KITCHEN, size=count),
        centre=_paths(motion, rng),
        colour=COLOURS[np.where(np.arange(NUM_FRAMES) < event_frame[:, None], front[:, None], back[:, None])],
        event_frame=event_frame,
        shelf=np.array([rule.shelf for rule in world])[verb],
        patch=np.zeros(count, np.float32),
        cast=np.zeros(count, np.float32),
        sticker=np.zeros(count, np.float32),
        noise_seed=rng.integers(2**32, size=count),
    )
    for index, rule in enumerate(world):
        if cue := rule.cue:
            informative = cue.informative_in_training or not training
            shown = rng.random(count) < (np.where(verb == index, cue.prevalence, cue.leak) if informative else 0.5)
            if cue.kind == "object":
                scenes.noun[shown] = CUE_NOUN
            elif cue.kind == "source":
                scenes.kitchen[shown] = CUE_KITCHEN
            else:
                getattr(scenes, cue.kind)[shown] = cue.contrast
    return scenes


def _paths(motion: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions as complex numbers, about a random middle, so that one frame says little about the motion."""
    count, frames = len(motion), np.arange(NUM_FRAMES)
    # An uneven pace, with near halts, as hands have.
    pace = rng.gamma(1.5, size=(count, NUM_FRAMES - 1)).cumsum(1)
    progress = np.pad(pace / pace[:, -1:], ((0, 0), (1, 0))) - 0.5
    slide = progress * rng.uniform(10, 16, (count, 1))
    turn = rng.uniform(0, 2 * np.pi, (count, 1)) + frames * rng.uniform(0.7, 1.0, (count, 1))
    offsets = {
        "right": slide,
        "left": -slide,
        "up": -1j * slide,
        "down": 1j * slide,
        "circle": rng.uniform(4, 6, (count, 1)) * np.exp(1j * turn),
        "shake": rng.uniform(1.5, 3, (count, 1)) * rng.choice([-1, 1], (count, 1)) * (-1) ** frames,
        "none": 0 * slide,
        "flip": 0 * slide,
    }
    offset = np.stack([offsets[name] for name in MOTIONS])[motion, np.arange(count)]
    middle = rng.uniform(16, SIZE_PIXELS - 16, (count, 1, 2))
    return (middle + np.stack([offset.real, offset.imag], axis=-1)).astype(np.float32)
