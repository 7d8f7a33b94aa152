"""Seeds a Dataset's random transforms by the item's index, so that every step and every command gets the same clip.

They draw on the process's own streams, which a trainer's threads may be using too. So those are touched only for an
item that draws on them, and only while no other thread does.
"""

import random
import time
from contextlib import suppress
from typing import Any

import numpy as np
import torch

_LEAST_WATCH_SECONDS, _MOST_WATCH_SECONDS = 0.01, 0.5


def read_repeatably(dataset: Any, index: int, *, surely_draws: bool, seed: int | None = None) -> tuple[Any, bool]:
    """The item, and whether it drew random numbers. They are seeded by its index, unless another `seed` is given."""
    seed = index if seed is None else seed
    if not surely_draws:
        for is_again in (False, True):  # another thread may draw only now and then, but an item draws at each reading
            before, started = _position(), time.perf_counter()
            item = dataset[index]
            if _position() == before:
                if is_again and _seeds_itself(dataset, index):
                    break
                return item, False
            if _is_drawn_on(time.perf_counter() - started):
                return item, False
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    try:
        return dataset[index], True
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])


def _position() -> tuple[object, ...]:
    legacy: Any = np.random.get_state()
    return random.getstate(), legacy[1].tobytes(), legacy[2:], torch.get_rng_state().numpy().tobytes()


def _seeds_itself(dataset: Any, index: int) -> bool:
    """Another item moves the streams, and this one puts them back."""
    before = _position()
    with suppress(Exception):  # that item's fault, and not this one's
        dataset[abs(index - 1)]
    between = _position()
    dataset[index]
    return between != before == _position()


def _is_drawn_on(reading_seconds: float) -> bool:
    """While this thread rests."""
    before = _position()
    time.sleep(min(max(2 * reading_seconds, _LEAST_WATCH_SECONDS), _MOST_WATCH_SECONDS))
    return _position() != before
