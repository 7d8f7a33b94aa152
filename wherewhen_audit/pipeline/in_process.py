"""The runner of `--workers 0`. With no other process, it cannot isolate a clip that crashes or hangs this one."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.pipeline.decoding import DecodeReport, decode_batch
from wherewhen_audit.pipeline.hardware import allocated_memory_bytes
from wherewhen_audit.pipeline.host import Host
from wherewhen_audit.pipeline.job import Job
from wherewhen_audit.pipeline.signals import StopRequest
from wherewhen_audit.pipeline.steps.stage import Item
from wherewhen_audit.pipeline.work import Answerer, Call, Trouble
from wherewhen_audit.schemas.config import RunConfig

Decoding = tuple[list[Item], Callable[[], tuple[np.ndarray, DecodeReport]]]


class InProcessRunner:
    def __init__(self, model: Classifier, frames: FrameSource, config: RunConfig, stop: StopRequest) -> None:
        self._host = Host(model, choose_device(config.device), config.gpus_per_worker)
        self._answerer = Answerer(self._host.fitting_batch_size)
        self._frames, self._stop = frames, stop
        self.devices = Counter([self._host.device_name])
        self.memory_bytes_per_worker = allocated_memory_bytes()

    def run(self, job: Job, between_rounds: Callable[[], None]) -> None:
        """The next batch of files is decoded while the model works on this one."""
        with ThreadPoolExecutor(1) as decoder:
            ahead = None
            while job.retries.clips_left:
                between_rounds()
                items, decoding = ahead or self._start_decoding(job, decoder)
                ahead = self._start_decoding(job, decoder) if job.backlog and self._frames.reads_in_any_thread else None
                frames, report = decoding()
                if (call := job.accept_decoded(items, report)) and job.admits(call):
                    self._work(job, call, frames)
                job.committer.flush()

    def _start_decoding(self, job: Job, decoder: ThreadPoolExecutor) -> Decoding:
        items = job.backlog.take(workers=1)
        decode = partial(decode_batch, [(item.clip, *item.companions) for item in items], self._frames)
        return items, decoder.submit(decode).result if self._frames.reads_in_any_thread else decode

    def _work(self, job: Job, call: Call, frames: np.ndarray) -> None:
        job.progress.working()
        with self._stop.at_once():  # a batch may take hours, and nothing of it is stored yet
            answer = self._answerer.answer(call, partial(self._host.compute, call.setup, call.items, frames))
        if isinstance(answer, Trouble) and answer.kind == "broken_device":
            raise RunStoppedError(
                f"The GPU failed, and this process cannot use it again: {answer.message}. Repeat the command with "
                "--workers 1, which finds the clip at fault and goes on."
            )
        job.accept_answer(call, answer)
