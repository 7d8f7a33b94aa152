"""The runner of `--workers 0`. With no other process, it cannot isolate a clip that crashes or hangs this one."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from wherewhen_audit.allocation import allocated_memory_bytes
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.models.calls import Calls
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device, device_of
from wherewhen_audit.pipeline.engine.decoding import DecodeReport, decode_batch
from wherewhen_audit.pipeline.engine.frame_cache import MEMORY_SHARE
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.job import Job, Order
from wherewhen_audit.pipeline.engine.signals import StopRequest
from wherewhen_audit.pipeline.engine.work import Answerer, Call, Trouble
from wherewhen_audit.pipeline.steps.step import Step
from wherewhen_audit.schemas.config import RunConfig

Decoding = tuple[Order, Callable[[], tuple[list[np.ndarray | None], DecodeReport]]]


class InProcessRunner:
    def __init__(
        self, model: Classifier, frames: FrameSource, calls: Calls, config: RunConfig, stop: StopRequest
    ) -> None:
        self._model, self._frames, self._calls, self._config, self._stop = model, frames, calls, config, stop
        self._host: tuple[Host, Answerer] | None = None
        self.devices: Counter[str] = Counter()
        self.cache_bytes = MEMORY_SHARE * allocated_memory_bytes()

    def memory_bytes_per_worker(self, step: Step) -> float:
        return allocated_memory_bytes()

    def run(self, job: Job, between_batches: Callable[[], None]) -> None:
        """The next batch of files is decoded while the model works on this one."""
        with ThreadPoolExecutor(1) as decoder:
            ahead = None
            while job.retries.items_left:
                between_batches()
                order, decoding = ahead or self._start_decoding(job, decoder)
                ready = job.accept_decoded(order, *decoding())
                ahead = self._start_decoding(job, decoder) if job.backlog and self._frames.reads_in_any_thread else None
                if ready and job.admits(ready[0]):
                    self._work(job, *ready)
                job.committer.flush()

    def _start_decoding(self, job: Job, decoder: ThreadPoolExecutor) -> Decoding:
        order = job.take(workers=1)
        decode = partial(decode_batch, order.missing, self._frames)
        return order, decoder.submit(decode).result if self._frames.reads_in_any_thread and order.missing else decode

    def _host_for(self, step: Step) -> tuple[Host, Answerer]:
        """The model goes to its device when a step first uses it."""
        if self._host is None or (step.uses and self._host[0].model is None):
            device = choose_device(self._config.device if step.uses else "cpu", device_of(self._model))
            host = Host(self._model if step.uses else None, device, self._config.gpus_per_worker)
            self._host, self.devices = (host, Answerer(host.fitting_batch_size)), Counter([host.device_name])
        return self._host

    def _work(self, job: Job, call: Call, frames: list[np.ndarray]) -> None:
        host, answerer = self._host_for(call.setup.step)
        # Before the batch, so that no answer is paid for and lost.
        self._calls.require(len(call.items) * call.setup.step.calls_for_each(call.setup.settings))
        job.progress.working()
        with self._stop.at_once():  # a batch may take hours, and nothing of it is stored yet
            answer = answerer.answer(call, partial(host.compute, call, frames))
        if isinstance(answer, Trouble) and answer.kind == "broken_device":
            raise RunStoppedError(
                f"The GPU failed, and this process cannot use it again: {answer.message}. Repeat the command with "
                "--workers 1, which finds the clip at fault and goes on."
            )
        job.accept_answer(call, answer)
