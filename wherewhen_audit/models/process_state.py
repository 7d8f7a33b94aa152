"""What a user's code may change for the whole process, while it is built or run."""

import contextlib
import os
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from wherewhen_audit.default_device import cpu_by_default


@contextlib.contextmanager
def process_state_kept() -> Iterator[None]:
    """Puts back the working folder, the random streams, and torch's thread count and gradient mode.

    Within, gradients are on, autocast is off and tensors are made on the CPU, whatever the caller has set.
    """
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with contextlib.ExitStack() as stack:
        stack.callback(_restore_folder, Path.cwd())
        stack.enter_context(cpu_by_default())
        stack.enter_context(torch.random.fork_rng(devices=list(gpus)))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        stack.enter_context(torch.inference_mode(False))
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        stack.callback(_restore_threads, torch.get_num_threads())
        yield


@contextlib.contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    """Every process draws the same numbers within. The caller's streams are kept."""
    with process_state_kept():
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        yield


def _restore_folder(folder: Path) -> None:
    if Path.cwd() != folder:
        os.chdir(folder)


def _restore_threads(count: int) -> None:
    if torch.get_num_threads() != count:  # setting it also clears caches, and fixes MKL's own choice
        torch.set_num_threads(count)
