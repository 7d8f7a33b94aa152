"""The runner of `--workers 0`. With no other process, it cannot isolate a clip that crashes or hangs this one.

The model runs in the caller's thread. Beside a GPU, other threads do all the work of the CPU.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from wherewhen_audit.allocation import allocated_cores, allocated_memory_bytes
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.models.devices import CPU, choose_device, device_of
from wherewhen_audit.pipeline.engine.frame_cache import Frames, local_cache_bytes
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.job import Job, Order
from wherewhen_audit.pipeline.engine.local_reading import LocalReading, Reading
from wherewhen_audit.pipeline.engine.signals import StopRequest
from wherewhen_audit.pipeline.engine.work import Answerer, Assistance, Call, Trouble
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.schemas.config import RunConfig

_MOST_READERS = 16  # by default
_UNATTENDED_BATCHES = 32  # for each thread, of a step that feeds no model: enough to outlast a batch of the filler
_POLL_SECONDS = 0.2


class InProcessRunner:
    def __init__(self, inputs: Inputs, config: RunConfig, stop: StopRequest, note: Callable[[str], None]) -> None:
        assert inputs.model is not None
        self._model, self._calls, self._config, self._stop = inputs.model, inputs.calls, config, stop
        self._device = choose_device(config.device, device_of(self._model))
        self._threads = min(allocated_cores(), _MOST_READERS) if config.readers is None else config.readers
        self._reading = LocalReading(inputs.frames, self._threads, note)
        self._cpu_host = Host(None, CPU)
        self.on_gpus = self._device.type == "cuda"
        self.devices: Counter[str] = Counter()
        self.cache_bytes = local_cache_bytes()
        self.memory_bytes_per_worker = float(allocated_memory_bytes())

    def run(self, job: Job, between_batches: Callable[[], None], filler: Job | None = None) -> None:
        reading: deque[tuple[Order, Reading]] = deque()
        ready: deque[tuple[Call, list[np.ndarray], Future[Assistance] | None]] = deque()
        batches_each = 1 if job.setup.uses else _UNATTENDED_BATCHES
        with self._started_threads() as threads:
            while job.retries.items_left:
                between_batches()
                ahead = max(self._reading.batches_ahead, self._threads * self.on_gpus * batches_each)
                while job.backlog and len(reading) + len(ready) <= ahead:
                    order = job.take(workers=1)
                    reading.append((order, self._reading.start(order.missing, threads)))
                while reading and _is_done(reading[0][1]):
                    if decoded := self._accept(job, *reading.popleft()):
                        is_assisted = self.on_gpus and self._threads and decoded[0].can_be_assisted
                        ready.append(
                            (*decoded, threads.submit(self._cpu_host.assist, *decoded) if is_assisted else None)
                        )
                if ready and _is_done(ready[0][2]):
                    self._work(job, *ready.popleft())
                elif filler and filler.backlog:
                    if decoded := self._accept(filler, filler.take(workers=1), None):
                        self._work(filler, *decoded, None)
                else:
                    started, awaited = time.perf_counter(), list[Any](one[0][-1] for one in (reading, ready) if one)
                    wait(awaited, _POLL_SECONDS, FIRST_COMPLETED)
                    self._reading.count_wait((time.perf_counter() - started) * (not ready))

    def finish(self, filler: Job) -> None:
        """None of its batches is ever in flight."""

    def fetch(self, frames: list[Frames]) -> list[np.ndarray | None]:
        return [one.pixels for one in frames]

    @contextmanager
    def _started_threads(self) -> Iterator[Executor]:
        own_count = torch.get_num_threads()
        threads = ThreadPoolExecutor(max(1, self._threads), initializer=_keep_to_one_core if self.on_gpus else None)
        try:
            yield threads
        finally:
            self._reading.close()
            threads.shutdown(cancel_futures=True)
            if self.on_gpus:
                torch.set_num_threads(own_count)  # which the user's later threads start from

    @cached_property
    def _host(self) -> tuple[Host, Answerer]:
        """The model goes to its device when a step first uses it."""
        host = Host(self._model, self._device, self._config.gpus_per_worker, self._cpu_host.measured)
        self.devices = Counter([host.device_name])
        return host, Answerer(host.fitting_batch_size)

    def _accept(self, job: Job, order: Order, started: Reading) -> tuple[Call, list[np.ndarray]] | None:
        return job.accept_decoded(order, *self._reading.finish(order.missing, started))

    def _work(self, job: Job, call: Call, frames: list[np.ndarray], assisting: Future[Assistance] | None) -> None:
        job.progress.working()
        fed, report = assisting.result() if assisting else (None, None)
        if (report is None or job.accept_assistance(call, report)) and job.admits(call):
            self._compute(job, call, frames, fed)
        # A GPU does not wait for the disk. A CPU loses little by it, and a crash then loses just one batch.
        job.committer.advance() if self.on_gpus else job.committer.flush()

    def _compute(self, job: Job, call: Call, frames: list[np.ndarray], fed: Any) -> None:
        host, answerer = self._host if call.setup.uses else (self._cpu_host, Answerer())
        # Before the batch, so that no answer is paid for and lost.
        self._calls.require(len(call.items) * call.setup.step.calls_for_each(call.setup.settings))
        with self._stop.at_once():  # a batch may take hours, and nothing of it is stored yet
            answer = answerer.answer(call, partial(host.compute, call, frames, fed))
        if isinstance(answer, Trouble) and answer.kind == "broken_device":
            raise RunStoppedError(
                f"The GPU failed, and this process cannot use it again: {answer.message}. Repeat the command with "
                "--workers 1, which finds the clip at fault and goes on."
            )
        job.accept_answer(call, answer)


def _is_done(work: Future[Any] | None) -> bool:
    return work is None or work.done()


def _keep_to_one_core() -> None:
    torch.get_num_threads()  # a thread's first call would undo the next
    torch.set_num_threads(1)
