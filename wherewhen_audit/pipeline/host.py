"""The audited model on its device, ready for any stage. It changes nothing for the rest of its process."""

import zlib

import numpy as np
import torch

from wherewhen_audit.method.perturb import blur
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import as_video, noise_video
from wherewhen_audit.pipeline.steps.stage import Batch, Item, Setup
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import counted

_USABLE_GPU_SHARE = 0.7  # the rest is for CUDA's context, workspaces and fragmentation


class Host:
    def __init__(self, model: Classifier, device: torch.device, gpu_share: float = 1.0) -> None:
        self.device, self._gpu_share = device, gpu_share
        self._cuda = device.type == "cuda"
        threads = counted(torch.get_num_threads(), "thread")
        self.device_name = torch.cuda.get_device_name() if self._cuda else f"CPU, {threads}"
        # Speed-ups are checked on a made-up clip, so that every worker makes the same choice.
        noise = noise_video(model.card.sampling)
        self.example = ((noise + 3 * blur(noise)) / 4).to(device)
        self.model = TunedModel(model.moved_to(device), self.example, model.card.precision)

    def compute(self, setup: Setup, items: list[Item], frames: np.ndarray) -> list[Row]:
        """`frames` are bytes (B, 1 + companions, T, H, W, 3)."""
        if self._cuda:
            torch.cuda.reset_peak_memory_stats()
        checksums = [[zlib.crc32(clip.tobytes()) for clip in clips] for clips in frames]
        batch = Batch(items, as_video(frames[:, 0], self.device), as_video(frames[:, 1:], self.device), checksums)
        return setup.stage.compute(self.model, batch, setup.settings)

    def fitting_batch_size(self, last_size: int) -> int | None:
        """How many clips would fit in this host's share of its GPU, going by the last batch."""
        if not self._cuda:
            return None
        resting_bytes = torch.cuda.memory_allocated()
        bytes_per_clip = max(1, torch.cuda.max_memory_allocated() - resting_bytes) / last_size
        usable_bytes = torch.cuda.mem_get_info()[1] * self._gpu_share * _USABLE_GPU_SHARE
        return max(1, int((usable_bytes - resting_bytes) / bytes_per_clip))
