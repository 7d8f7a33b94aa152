"""The audited model inside a worker process."""

import time

import numpy as np
import torch

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.pipeline.ray.deadline import postpone_deadline
from wherewhen_audit.pipeline.steps.stage import ModelStages
from wherewhen_audit.pipeline.work import Call, Row
from wherewhen_audit.schemas.config import RunConfig

_USABLE_GPU_SHARE = 0.7  # the rest is for CUDA's context, workspaces and fragmentation


class HostedModel:
    def __init__(self, recipe: ModelRecipe, config: RunConfig, on_gpu: bool, threads: int) -> None:
        torch.set_num_threads(threads)
        self._cuda = on_gpu and torch.cuda.is_available()
        if config.device == "cuda" and not self._cuda:
            raise AuditError("--device cuda was given, but PyTorch sees no GPU there. Check its build and the driver.")
        self._gpu_share = config.gpus_per_worker
        self.device = torch.cuda.get_device_name() if self._cuda else f"CPU, {threads} thread{'s' * (threads > 1)}"
        model = recipe.load()
        self._stages = ModelStages(model, "cuda" if self._cuda else "cpu")

        sampling = recipe.card.sampling
        shape = (1, sampling.num_frames, sampling.input_size, sampling.input_size, 3)
        noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        started = time.perf_counter()
        with torch.no_grad():
            for logits in model(
                torch.tensor(noise, device=self._stages.device).movedim(-1, 1).contiguous() / 255
            ).values():
                logits.cpu()  # waits for a GPU
        self.pass_seconds = time.perf_counter() - started

        self._limit_seconds = self._last_sign_of_life = 0.0
        if config.clip_timeout_seconds is None:
            torch.nn.modules.module.register_module_forward_pre_hook(self._show_life)
        else:
            self._stages.screen(noise, ["noise"])  # the first call tunes the model, at no clip's expense

    def run(self, call: Call, frames: np.ndarray, limit_seconds: float) -> list[Row]:
        self._limit_seconds = limit_seconds
        if self._cuda:
            torch.cuda.reset_peak_memory_stats()
        clips, clip_ids = frames[:, 0], [row["clip_id"] for row in call.rows]
        match call.step.stage:
            case "screen":
                return self._stages.screen(clips, clip_ids)
            case "explain":
                return self._stages.explain(clips, clip_ids, call.step.settings)
            case "confirm":
                return self._stages.confirm(clips, clip_ids, call.explain_rows, frames[:, 1:])

    def fitting_batch_size(self, last_size: int) -> int | None:
        """How many clips would fit in this worker's share of its GPU, going by the last batch."""
        if not self._cuda:
            return None
        resting_bytes = torch.cuda.memory_allocated()
        bytes_per_clip = max(1, torch.cuda.max_memory_allocated() - resting_bytes) / last_size
        usable_bytes = torch.cuda.mem_get_info()[1] * self._gpu_share * _USABLE_GPU_SHARE
        return max(1, int((usable_bytes - resting_bytes) / bytes_per_clip))

    def _show_life(self, module: torch.nn.Module, inputs: object) -> None:
        """A method may take hours over a batch. It has hung only when no layer is called any more."""
        if not torch.compiler.is_compiling() and (now := time.monotonic()) > self._last_sign_of_life + 1:
            self._last_sign_of_life = now
            postpone_deadline(self._limit_seconds)


def visible_gpus() -> int:
    """Those that CUDA_VISIBLE_DEVICES leaves, if this build of PyTorch can use them."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
