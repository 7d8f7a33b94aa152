"""The audited model on its device, ready for any step. It changes nothing for the rest of its process."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from wherewhen_audit.errors import AuditError, is_out_of_memory
from wherewhen_audit.method.perturb import blur
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import noise_video
from wherewhen_audit.pipeline.engine.work import Answerer, Assistance, Call, Fed, Results, trouble_of
from wherewhen_audit.pipeline.steps.step import Batch, Measured
from wherewhen_audit.text import counted, first_line

_USABLE_GPU_SHARE = 0.7  # the rest is for CUDA's context, workspaces and fragmentation


class Host:
    """With no model, it serves the steps that use none, and feeds those that use one."""

    def __init__(
        self, model: Classifier | None, device: torch.device, gpu_share: float = 1.0, measured: Measured | None = None
    ) -> None:
        self.device, self._gpu_share = device, gpu_share
        self._cuda = device.type == "cuda"
        threads = counted(torch.get_num_threads(), "thread")
        self.device_name = torch.cuda.get_device_name(device) if self._cuda else f"CPU, {threads}"
        self.model: TunedModel | None = None
        self.measured: Measured = {} if measured is None else measured
        self._networks: tuple[str, Any] = "", None  # with the hash of their step's settings
        if model is not None:
            # Speed-ups are checked on a made-up clip, so that every worker makes the same choice.
            noise = noise_video(model.card.sampling)
            self.example = ((noise + 3 * blur(noise)) / 4).to(device)
            try:
                self.model = TunedModel(model.moved_to(device), self.example, model.card.precision)
            except (RuntimeError, TypeError) as error:
                remedy = (
                    "Use a larger GPU" if is_out_of_memory(error) else "Keep its tensors in buffers, which move with it"
                )
                raise AuditError(
                    f"The model does not run on {device}: {first_line(error)}. {remedy}, or give --device cpu."
                ) from error

    def prepare(self, call: Call) -> None:
        """Loads the step's own networks. They stay for a step that has none, unless that needs room for gradients."""
        step, key = call.setup.step, call.setup.settings_hash
        is_loaded = self._networks[0] == key and self._networks[1] is not None  # earlier items may have needed none
        if step.needs_gradients or (call.setup.uses == "segmenter" and not is_loaded):
            self._networks = "", None  # first, so that two never share the device
            self._networks = key, step.load(call.items[0].task, self.device)

    def compute(self, call: Call, frames: Sequence[np.ndarray], fed: Any = None) -> Results:
        """Unless another host has `fed` it, it feeds itself."""
        self.prepare(call)
        if self._cuda:
            torch.cuda.reset_peak_memory_stats(self.device)
        step, settings, batch = call.setup.step, call.setup.settings, self._batch(call, frames)
        fed = step.feed(batch, settings) if fed is None else fed
        loaded, networks = (self.model, self._networks[1]) if call.setup.uses else (None, None)
        return step.compute(replace(batch, loaded=loaded, networks=networks, fed=fed), settings)

    def assist(self, call: Call, frames: Sequence[np.ndarray]) -> Assistance:
        """All of the call that needs no model. Several threads may do so at once."""
        if call.setup.uses is None:
            return None, Answerer().answer(call, partial(self.compute, call, frames))
        started = time.perf_counter()
        try:
            return call.setup.step.feed(self._batch(call, frames), call.setup.settings), Fed(
                time.perf_counter() - started
            )
        except Exception as error:
            return None, trouble_of(error)

    def _batch(self, call: Call, frames: Sequence[np.ndarray]) -> Batch[Any]:
        return Batch(call.items, dict(zip(call.clip_ids, frames, strict=True)), self.measured, call.rows)

    def fitting_batch_size(self, last_size: int) -> int | None:
        """How many clips would fit in this host's share of its GPU, going by the last batch."""
        if not self._cuda:
            return None
        resting_bytes = torch.cuda.memory_allocated(self.device)
        if (bytes_per_clip := (torch.cuda.max_memory_allocated(self.device) - resting_bytes) / last_size) <= 0:
            return None  # the batch needed no pass
        usable_bytes = torch.cuda.mem_get_info(self.device)[1] * self._gpu_share * _USABLE_GPU_SHARE
        return max(1, int((usable_bytes - resting_bytes) / bytes_per_clip))
