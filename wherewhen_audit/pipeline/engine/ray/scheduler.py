"""Runs one job: decodes ahead, gives each worker one batch at a time, and reads what Ray answers.

Ray's own retries are off. They would repeat a clip that crashes for ever, and blame the calls queued behind it.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError, WorkerCrashedError

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.engine.decoding import NOTHING_DECODED, DecodeReport, decode_batch
from wherewhen_audit.pipeline.engine.job import Job, Order
from wherewhen_audit.pipeline.engine.ray.deadline import deadline
from wherewhen_audit.pipeline.engine.ray.parcel import Parcel
from wherewhen_audit.pipeline.engine.ray.pool import Member, Pool
from wherewhen_audit.pipeline.engine.retries import STRIKES
from wherewhen_audit.pipeline.engine.work import Call, Failure, Finished, Trouble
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


class Scheduler:
    def __init__(self, job: Job, pool: Pool, source: Parcel[FrameSource], timeout_seconds: float | None) -> None:
        self._job, self._retries, self._progress, self._pool = job, job.retries, job.progress, pool
        self._source, self._timeout_seconds = source, timeout_seconds
        self._decode: Any = ray.remote(num_cpus=1, max_retries=0, **pool.without_gpus)(_decode_in_time)
        self._decoding: dict[ray.ObjectRef, tuple[Order, list[ray.ObjectRef], InFlight]] = {}
        self._decoded: deque[tuple[Call, list[ray.ObjectRef]]] = deque()
        self._running: dict[ray.ObjectRef, tuple[Call, InFlight, Member]] = {}
        self._last_busy = time.monotonic()

    def run(self, between_batches: Callable[[], None]) -> None:
        while self._retries.items_left:
            between_batches()
            self._pool.tend(self._retries.items_left)
            self._start_decoding()
            self._start_model_calls()
            self._collect()
            self._job.committer.advance()
            self._mention_starvation()

    def _start_decoding(self) -> None:
        ahead = self._pool.wanted + sum(node.cores for node in self._pool.nodes)
        while self._job.backlog and len(self._decoding) + len(self._decoded) < ahead:
            order, limit_seconds = self._job.take(self._pool.wanted), self._timeout_seconds or DECODING_SECONDS
            if order.missing:  # each clip is an object of its own, so that the cache can keep it alone
                decode = self._decode.options(num_returns=len(order.missing) + 1)
                *frames, report = decode.remote(order.missing, self._source, limit_seconds)
                self._decoding[report] = order, frames, InFlight(time.monotonic(), limit_seconds)
            else:
                self._accept_decoded(order, [], NOTHING_DECODED)

    def _start_model_calls(self) -> None:
        while self._decoded and (member := self._pool.idle()) and member.greeting:
            call, frames = self._decoded.popleft()
            if not self._job.admits(call):
                continue
            clips = sum(len(item.clips) for item in call.items)
            patience_seconds = PATIENCE_SECONDS + PATIENCE_PASSES * clips * member.greeting.pass_seconds
            if call.setup.step.uses is None:  # no layer is called, so it gives no sign of life
                patience_seconds = PATIENCE_SECONDS * clips
            limit_seconds = clips * self._timeout_seconds if self._timeout_seconds else patience_seconds
            batch, member.busy = InFlight(time.monotonic(), limit_seconds), True
            self._running[member.actor.process.remote(call, limit_seconds, *frames)] = call, batch, member
            self._progress.working()

    def _collect(self) -> None:
        loading = self._pool.loading()
        awaited = [*self._running, *self._decoding, *loading]
        if not awaited:
            time.sleep(_POLL_SECONDS)
        elif ray.wait(awaited, timeout=_POLL_SECONDS)[0]:
            for ready in ray.wait(awaited, num_returns=len(awaited), timeout=0)[0]:
                if ready in self._running:
                    self._model_returned(*self._running.pop(ready), _answer(ready))
                elif ready in self._decoding:
                    self._decoder_returned(*self._decoding.pop(ready), _answer(ready))
                else:
                    self._pool.greet(loading[ready])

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
        if ready := self._job.accept_decoded(order, frames, report):
            self._decoded.append(ready)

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

    def _mention_starvation(self) -> None:
        if self._running:
            self._last_busy = time.monotonic()
        elif time.monotonic() > self._last_busy + _STARVED_SECONDS:
            self._last_busy = float("inf")
            if any(member.greeting for member in self._pool.members):
                self._progress.note("Still waiting for clips to be decoded. That needs a free CPU on some node.")
            else:
                device = "GPU" if self._pool.on_gpus else "CPU"
                self._progress.note(f"Still waiting for a worker to get a {device} and load the model.")


def _decode_in_time(clips: Sequence[Clip], source: Parcel[FrameSource], seconds_per_clip: float) -> tuple[object, ...]:
    frames, report = decode_batch(clips, source.open_in_worker(), lambda count: deadline(count * seconds_per_clip))
    return *frames, report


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
