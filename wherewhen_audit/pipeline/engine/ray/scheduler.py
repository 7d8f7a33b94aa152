"""Runs one job: decodes and feeds ahead, gives each worker one batch at a time, and reads what Ray answers.

Ray's own retries are off. They would repeat a clip that crashes for ever, and blame the calls queued behind it.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError, WorkerCrashedError

from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.engine.decoding import NOTHING_DECODED, DecodeReport
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.job import Job, Order
from wherewhen_audit.pipeline.engine.ray import tasks
from wherewhen_audit.pipeline.engine.ray.parcel import Parcel
from wherewhen_audit.pipeline.engine.ray.pool import Member, Pool
from wherewhen_audit.pipeline.engine.retries import STRIKES
from wherewhen_audit.pipeline.engine.work import Call, Failure, Fed, Finished, Trouble
from wherewhen_audit.text import describe

DECODING_SECONDS = 60.0  # for each clip
PATIENCE_SECONDS = 60.0  # the least that a silent model gets
PATIENCE_PASSES = 100  # a silent model also gets as long as this many forward passes of its batch take

_POLL_SECONDS = 0.05
_STARVED_SECONDS = 90


@dataclass
class InFlight:
    sent: float
    limit_seconds: float


@dataclass
class Ready:
    """A batch with all that the model needs."""

    call: Call
    frames: list[ray.ObjectRef]
    fed: ray.ObjectRef | None = None


class Scheduler:
    def __init__(
        self, job: Job, pool: Pool, source: Parcel[FrameSource], cpu_host: Parcel[Host], timeout_seconds: float | None
    ) -> None:
        self._job, self._retries, self._progress, self._pool = job, job.retries, job.progress, pool
        self._source, self._cpu_host, self._timeout_seconds = source, cpu_host, timeout_seconds
        on_a_core: Any = ray.remote(num_cpus=1, max_retries=0, **pool.without_gpus)
        self._decode, self._assist = on_a_core(tasks.decode), on_a_core(tasks.assist)
        # Workers on CPUs do it all themselves, but none is started for a step that uses no model.
        self._is_assisted = pool.on_gpus or not (job.setup.uses or pool.members)
        self._decoding: dict[ray.ObjectRef, tuple[Order, list[ray.ObjectRef], InFlight]] = {}
        self._assisting: dict[ray.ObjectRef, tuple[Ready, InFlight]] = {}
        self._ready: deque[Ready] = deque()
        self._running: dict[ray.ObjectRef, tuple[Call, InFlight, Member]] = {}
        self._last_busy = time.monotonic()

    def run(
        self, between_batches: Callable[[], None], filler: "Scheduler | None" = None, *, is_filling: bool = False
    ) -> None:
        """The `filler`'s answers are collected, and while it `is_filling` it gets the workers that are left idle."""
        both = [self, filler] if filler else [self]
        starting = both[: 1 + is_filling]
        while self._retries.items_left:
            between_batches()
            self._pool.tend(sum(one._retries.items_left for one in starting if one._job.setup.uses or one._ready))
            for one in starting:
                one._start_decoding()
                one._start_model_calls()
            self._collect(both)
            self._mention_starvation(is_busy=any(one._running or one._assisting for one in both))

    def drain(self) -> None:
        while self._running:
            self._collect([self])

    def _start_decoding(self) -> None:
        ahead = self._pool.wanted + sum(node.cores for node in self._pool.nodes)
        while self._job.backlog and len(self._decoding) + len(self._assisting) + len(self._ready) < ahead:
            order, limit_seconds = self._job.take(self._pool.wanted), self._timeout_seconds or DECODING_SECONDS
            if order.missing:  # each clip is an object of its own, so that the cache can keep it alone
                decode = self._decode.options(num_returns=len(order.missing) + 1)
                *frames, report = decode.remote(order.missing, self._source, limit_seconds)
                self._decoding[report] = order, frames, InFlight(time.monotonic(), limit_seconds)
            else:
                self._accept_decoded(order, [], NOTHING_DECODED)

    def _start_model_calls(self) -> None:
        while self._ready and (member := self._pool.idle()) and member.greeting:
            ready = self._ready.popleft()
            if self._job.admits(call := ready.call):
                batch = self._sent(call, member.greeting.pass_seconds if call.setup.uses else None)
                answer = member.actor.process.remote(call, batch.limit_seconds, ready.fed, *ready.frames)
                self._running[answer], member.busy = (call, batch, member), True
                self._progress.working()

    def _sent(self, call: Call, pass_seconds: float | None) -> InFlight:
        """With no `pass_seconds`, no layer is called, so the work gives no sign of life."""
        clips = sum(len(item.clips) for item in call.items)
        if self._timeout_seconds or pass_seconds is None:
            return InFlight(time.monotonic(), clips * (self._timeout_seconds or PATIENCE_SECONDS))
        return InFlight(time.monotonic(), PATIENCE_SECONDS + PATIENCE_PASSES * clips * pass_seconds)

    def _collect(self, schedulers: list["Scheduler"]) -> None:
        loading = self._pool.loading()
        owners = {sent: one for one in schedulers for sent in (*one._running, *one._assisting, *one._decoding)}
        if not (awaited := [*owners, *loading]):
            time.sleep(_POLL_SECONDS)
        elif ray.wait(awaited, timeout=_POLL_SECONDS)[0]:
            for ended in ray.wait(awaited, num_returns=len(awaited), timeout=0)[0]:
                if ended in owners:
                    owners[ended]._returned(ended)
                else:
                    self._pool.greet(loading[ended])
        for one in schedulers:
            one._job.committer.advance()

    def _returned(self, ended: ray.ObjectRef) -> None:
        if ended in self._running:
            self._model_returned(*self._running.pop(ended), _answer(ended))
        elif ended in self._assisting:
            self._assistant_returned(*self._assisting.pop(ended), _answer(ended))
        else:
            self._decoder_returned(*self._decoding.pop(ended), _answer(ended))

    def _decoder_returned(
        self, order: Order, frames: list[ray.ObjectRef], batch: InFlight, answer: DecodeReport | RayError
    ) -> None:
        if isinstance(answer, RayTaskError):
            raise RunStoppedError(f"A worker cannot decode: {describe(answer.cause)}. Check its installation.")
        if isinstance(answer, WorkerCrashedError | OutOfMemoryError):
            self._retries.strike(order.items, _death("The decoder", batch))
        elif isinstance(answer, RayError):
            self._retries.lost(order.items, describe(answer))
        else:
            self._accept_decoded(order, frames, answer)

    def _accept_decoded(self, order: Order, frames: list[ray.ObjectRef], report: DecodeReport) -> None:
        if path := next((path for path in report.unseen_paths if self._source.open().can_see(path)), None):
            raise RunStoppedError(
                f"The worker on {report.host} cannot see {path}, which the driver can. Put the videos at the same "
                "path on every node, or on S3 with credentials on every node."
            )
        if not (decoded := self._job.accept_decoded(order, frames, report)):
            return
        ready = Ready(*decoded)
        if self._is_assisted and ready.call.can_be_assisted:
            batch, assist = self._sent(ready.call, None), self._assist.options(num_returns=2)
            ready.fed, answer = assist.remote(self._cpu_host, ready.call, batch.limit_seconds, *ready.frames)
            self._assisting[answer] = ready, batch
            self._progress.working()
        else:
            self._ready.append(ready)

    def _assistant_returned(self, ready: Ready, batch: InFlight, answer: Fed | Finished | Trouble | RayError) -> None:
        if isinstance(answer, RayTaskError) and not isinstance(answer.cause, RayError):
            raise RunStoppedError(f"A worker failed: {describe(answer.cause)}")
        if isinstance(answer, WorkerCrashedError | OutOfMemoryError) and not isinstance(answer, RayTaskError):
            self._retries.strike(ready.call.items, _death("The step", batch))
        elif isinstance(answer, RayError):
            self._job.lose_frames(ready.call, describe(answer))
        elif self._job.accept_assistance(ready.call, answer):
            self._ready.append(ready)

    def _model_returned(
        self, call: Call, batch: InFlight, member: Member, answer: Finished | Trouble | RayError
    ) -> None:
        member.busy = False
        if isinstance(answer, Finished | Trouble):
            if isinstance(answer, Trouble) and answer.kind == "broken_device":  # its later calls would fail too
                self._pool.dismiss(member)
            self._job.accept_answer(call, answer)
        elif isinstance(answer, RayTaskError):
            if not isinstance(answer.cause, RayError):
                raise RunStoppedError(f"A worker failed: {describe(answer.cause)}")
            self._job.lose_frames(call, describe(answer.cause))  # they went with their node
        else:
            self._pool.dismiss(member)
            if isinstance(answer, OutOfMemoryError):
                self._retries.out_of_memory(call.items, "Ray ended the worker to save its node.")
            elif self._pool.lost_with_node(member, answer):
                self._retries.lost(call.items, describe(answer))
            else:
                self._retries.worker_died(call.items, _death("The model", batch), self._pool.wanted)

    def _mention_starvation(self, *, is_busy: bool) -> None:
        if is_busy:
            self._last_busy = time.monotonic()
        elif time.monotonic() > self._last_busy + _STARVED_SECONDS:
            self._last_busy = float("inf")
            if any(member.greeting for member in self._pool.members):
                self._progress.note("Still waiting for clips to be decoded. That needs a free CPU on some node.")
            else:
                device = "GPU" if self._pool.on_gpus else "CPU"
                self._progress.note(f"Still waiting for a worker to get a {device} and load the model.")


def _answer(ready: ray.ObjectRef) -> Any:
    try:
        return ray.get(ready)
    except RayError as error:
        return error


def _death(who: str, batch: InFlight) -> Failure:
    if time.monotonic() - batch.sent >= batch.limit_seconds:
        advice = "If it is only slow, raise --clip-timeout-seconds."
        return Failure("timed_out", f"{who} gave no result for this clip within {batch.limit_seconds:.1f} s. {advice}")
    return Failure("crashed", f"{who} crashed on this clip {STRIKES} times, or was killed for lack of memory.")
