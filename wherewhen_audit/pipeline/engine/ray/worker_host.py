"""The model in a worker, whose process is ours: to tune as a whole, and to end if it hangs."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import ray
import torch

from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.ray.deadline import postpone_deadline
from wherewhen_audit.pipeline.engine.work import Call, Results
from wherewhen_audit.schemas.config import RunConfig


class WorkerHost(Host):
    def __init__(self, recipe: ModelRecipe, config: RunConfig, on_gpu: bool, threads: int) -> None:
        torch.set_num_threads(threads)
        device = choose_device(config.device.partition(":")[0] if on_gpu else "cpu")  # Ray has chosen which
        if device.type == "cpu":
            keep_freed_memory()
        self._limit_seconds = self._last_sign_of_life = 0.0
        # A worker is killed, and clears nothing up. Ray's folder goes with its cluster.
        model = recipe.load(ray._private.worker.global_worker.node.get_session_dir_path())
        super().__init__(model, device, config.gpus_per_worker)

        started = time.perf_counter()
        with torch.no_grad():
            for logits in Scorer(model)(self.example).values():
                logits.cpu()  # waits for a GPU
        self.pass_seconds = time.perf_counter() - started

        if config.clip_timeout_seconds is None:
            torch.nn.modules.module.register_module_forward_pre_hook(self._show_life)
        elif self.model:
            with torch.no_grad():
                self.model.exact(self.example)  # the first call tunes the model, at no clip's expense

    def run(self, call: Call, frames: Sequence[np.ndarray], fed: Any, limit_seconds: float) -> Results:
        self._limit_seconds = limit_seconds
        return self.compute(call, frames, fed)

    def _show_life(self, module: torch.nn.Module, inputs: object) -> None:
        """A method may take hours over a batch. It has hung only when no layer is called any more."""
        if not torch.compiler.is_compiling() and (now := time.monotonic()) > self._last_sign_of_life + 1:
            self._last_sign_of_life = now
            postpone_deadline(self._limit_seconds)
