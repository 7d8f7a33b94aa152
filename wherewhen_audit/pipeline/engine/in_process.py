"""The runner of `--workers 0`. With no other process, it cannot isolate a clip that crashes or hangs this one.

A user's model runs in the caller's thread. Beside a GPU, other threads do all the work of the CPU. Without one, they
take whole batches, in lanes: of the steps that use no model, and of a model that is known to allow it.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch

from wherewhen_audit.allocation import allocated_cores, allocated_memory_bytes
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.models.devices import CPU, choose_device, device_of
from wherewhen_audit.pipeline.engine.frame_cache import Frames, local_cache_bytes
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.job import Job, Order
from wherewhen_audit.pipeline.engine.local_reading import LocalReading, Reading
from wherewhen_audit.pipeline.engine.side_threads import side_threads
from wherewhen_audit.pipeline.engine.signals import StopRequest
from wherewhen_audit.pipeline.engine.work import Answerer, Assistance, Call, Trouble
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.pipeline.steps.step import Setup
from wherewhen_audit.schemas.config import RunConfig

# Small clips spend their time in Python, where more threads only keep the GPU's own thread waiting for its turn.
_FEWEST_THREADS, _MOST_THREADS, _PIXELS_A_THREAD = 4, 16, 2 * 112 * 112
_MOST_LANES = 4  # each holds a batch
_UNATTENDED_BATCHES = 32  # for each thread, of a step that feeds no model: enough to outlast a batch of the filler
_POLL_SECONDS = 0.2


class _Ready(NamedTuple):
    call: Call
    frames: list[np.ndarray]
    assisting: Future[Assistance] | None


class InProcessRunner:
    def __init__(self, inputs: Inputs, config: RunConfig, stop: StopRequest, note: Callable[[str], None]) -> None:
        assert inputs.model is not None
        self._model, self._calls, self._config, self._stop = inputs.model, inputs.calls, config, stop
        self._device = choose_device(config.device, device_of(self._model))
        self._reading = LocalReading(inputs.frames, config.readers, note)
        self._cpu_host = Host(None, CPU)
        pixels = inputs.card.sampling.num_frames * math.prod(inputs.card.sampling.frame_size)
        self._threads_beside_gpu = min(max(_FEWEST_THREADS, pixels // _PIXELS_A_THREAD), _MOST_THREADS)
        self.on_gpus = self._device.type == "cuda"
        self.devices: Counter[str] = Counter()
        self.cache_bytes = local_cache_bytes()
        self.memory_bytes_per_worker = float(allocated_memory_bytes())

    def run(self, job: Job, between_batches: Callable[[], None], filler: Job | None = None) -> None:
        reading: deque[tuple[Order, Reading]] = deque()
        ready: deque[_Ready] = deque()
        lanes, cores_each, assist = self._side_work(job.setup)
        queued = lanes * (_UNATTENDED_BATCHES if filler and not job.setup.uses else 1)

        def handed_over(call: Call, frames: list[np.ndarray]) -> _Ready:
            is_aside = lanes and (call.can_be_assisted if self.on_gpus else not call.runs_users_code)
            return _Ready(call, frames, threads.submit(assist, call, frames) if is_aside else None)

        def top_up() -> None:
            """Few batches are read at once, so that the later ones find in the cache the clips that they share."""
            nonlocal queued
            while True:
                if job.backlog and len(reading) + max(0, len(ready) - queued) <= self._reading.batches_ahead:
                    order = job.take(workers=1 if self.on_gpus else max(1, lanes))
                    reading.append((order, self._reading.start(order.missing, readers)))
                    queued = lanes if order.missing else queued  # such frames may lie outside the cache
                elif reading and _is_done(reading[0][1]):
                    job.progress.working()
                    if decoded := self._accept(job, *reading.popleft()):
                        ready.append(handed_over(*decoded))
                    between_batches()
                else:
                    return

        with (
            ThreadPoolExecutor(max(1, self._reading.readers)) as readers,
            closing(self._reading),
            side_threads(lanes, cores_each) if lanes else nullcontext(readers) as threads,
        ):
            while job.retries.items_left:
                between_batches()
                top_up()
                if ready and _is_done(ready[0].assisting):
                    self._work(job, *ready.popleft())
                elif filler and filler.backlog:
                    self._fill(filler)
                else:
                    started, awaited = time.perf_counter(), list[Any](one[0][-1] for one in (reading, ready) if one)
                    wait(awaited, _POLL_SECONDS, FIRST_COMPLETED)
                    self._reading.count_wait((time.perf_counter() - started) * (not ready))

    def finish(self, filler: Job) -> None:
        """None of its batches is ever in flight."""

    def fetch(self, frames: list[Frames]) -> list[np.ndarray | None]:
        return [one.pixels for one in frames]

    def _side_work(self, setup: Setup) -> tuple[int, int, Callable[[Call, list[np.ndarray]], Assistance]]:
        """How many other threads take batches, the cores of each, and what they do with one."""
        if self.on_gpus:
            return min(allocated_cores(), self._threads_beside_gpu), 1, self._cpu_host.assist
        # Cores that share one small batch spend much of their time waiting for each other.
        cores = torch.get_num_threads()
        lanes = min(cores, _MOST_LANES) if cores > 1 and (self._model.is_reentrant or not setup.uses) else 0
        if not (lanes and setup.uses):
            return lanes, 1, self._cpu_host.assist
        if setup.uses == "segmenter":
            return 0, 1, self._cpu_host.assist
        host, answerer = self._host
        assert host.model is not None
        _ = host.model.exact, setup.step.needs_gradients and host.model.takes_soft_slopes  # tuning is for one thread
        return (
            lanes,
            cores // lanes,
            lambda call, frames: (None, answerer.answer(call, partial(host.compute, call, frames))),
        )

    @cached_property
    def _host(self) -> tuple[Host, Answerer]:
        """The model goes to its device when a step first uses it."""
        host = Host(self._model, self._device, self._config.gpus_per_worker, self._cpu_host.measured)
        self.devices = Counter([host.device_name])
        return host, Answerer(host.fitting_batch_size)

    def _accept(self, job: Job, order: Order, started: Reading) -> tuple[Call, list[np.ndarray]] | None:
        return job.accept_decoded(order, *self._reading.finish(order.missing, started))

    def _fill(self, filler: Job) -> None:
        if decoded := self._accept(filler, filler.take(workers=1), None):
            self._work(filler, *decoded, None)

    def _work(self, job: Job, call: Call, frames: list[np.ndarray], assisting: Future[Assistance] | None) -> None:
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
