"""Runs one job: decodes ahead, gives each worker one batch at a time, and decides what each fault means.

Ray's own retries are off. When a process dies, each clip that it held gets a strike and is tried again alone. A clip
fails at its third strike. A lost node gives no strike.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError, WorkerCrashedError

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.backlog import Backlog
from wherewhen_audit.pipeline.capacity import first_batch_size
from wherewhen_audit.pipeline.committer import Committer
from wherewhen_audit.pipeline.decoding import DecodeReport, can_see, decode_batch
from wherewhen_audit.pipeline.failure_watch import FailureWatch
from wherewhen_audit.pipeline.pool import Member, Pool
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.work import Call, Failure, Item, Job, Row, describe, failure_row, key_columns
from wherewhen_audit.pipeline.worker import Finished, Trouble
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.schemas.tables import STAGE_SCHEMAS

PATIENCE_SECONDS = 60.0  # for one clip's decoding, and the least for a silent model

_PATIENCE_PASSES = 100  # a silent model also gets as long as this many forward passes of its batch take
_STRIKES = 3
_POLL_SECONDS = 0.05
_STARVED_SECONDS = 60
_LOSSES_PER_BATCH_IN_FLIGHT = 20


@dataclass
class Batch:
    items: list[Item]
    frames: ray.ObjectRef
    sent: float
    limit_seconds: float
    rows: list[Row]
    member: Member | None = None


class Scheduler:
    def __init__(
        self, job: Job, pool: Pool, committer: Committer, config: RunConfig, sampling: Sampling, progress: Progress
    ) -> None:
        self.seconds: Counter[str] = Counter()
        self._step, self._pool, self._committer, self._progress = job.step, pool, committer, progress
        self._sampling, self._timeout_seconds = sampling, config.clip_timeout_seconds
        size = config.batch_size or first_batch_size(sampling, job.step.stage, pool.memory_bytes_per_worker)
        self._backlog = Backlog(job, size, may_grow=config.batch_size is None)
        self._watch = FailureWatch(job.earlier_successes)
        self._clips_left = job.count
        self._decode = ray.remote(num_cpus=1, num_returns=2, max_retries=0)(decode_batch)
        self._decoding: dict[ray.ObjectRef, Batch] = {}
        self._decoded: deque[Batch] = deque()
        self._running: dict[ray.ObjectRef, Batch] = {}
        self._losses = self._batch_deaths = 0  # since the last batch that finished
        self._last_busy = time.monotonic()

    def run(self, between_rounds: Callable[[], None]) -> None:
        try:
            while self._clips_left:
                between_rounds()
                self._pool.tend(self._clips_left)
                self._start_model_calls()
                self._start_decoding()
                self._collect()
                self._committer.advance()
                self._mention_starvation()
        finally:
            self._abandon_work_in_flight()

    def _start_decoding(self) -> None:
        ahead = max(self._pool.wanted + 1, sum(node.cores for node in self._pool.nodes))
        while self._backlog and len(self._decoding) + len(self._decoded) < ahead:
            items = self._backlog.take(self._pool.wanted)
            limit_seconds = self._timeout_seconds or PATIENCE_SECONDS
            clips = [(item.clip, *item.donors) for item in items]
            frames, report = self._decode.remote(clips, self._sampling, limit_seconds)
            self._decoding[report] = Batch(items, frames, time.monotonic(), limit_seconds, [])

    def _start_model_calls(self) -> None:
        while self._decoded and (member := self._pool.idle()) and member.greeting:
            batch = self._decoded.popleft()
            size = len(batch.items)
            if size > self._backlog.batch_size:
                self._backlog.put_back(batch.items)
                continue
            patience_seconds = PATIENCE_SECONDS + _PATIENCE_PASSES * size * member.greeting.pass_seconds
            batch.limit_seconds = size * self._timeout_seconds if self._timeout_seconds else patience_seconds
            batch.member, batch.sent, member.busy = member, time.monotonic(), True
            call = Call(self._step, batch.rows, [item.explain_row for item in batch.items if item.explain_row])
            self._running[member.actor.process.remote(call, batch.frames, batch.limit_seconds)] = batch

    def _collect(self) -> None:
        loading = self._pool.loading()
        awaited = [*self._running, *self._decoding, *loading]
        if not awaited:
            time.sleep(_POLL_SECONDS)
        elif ray.wait(awaited, timeout=_POLL_SECONDS)[0]:
            for ready in ray.wait(awaited, num_returns=len(awaited), timeout=0)[0]:
                if ready in self._running:
                    self._model_returned(self._running.pop(ready), _answer(ready))
                elif ready in self._decoding:
                    self._decoder_returned(self._decoding.pop(ready), _answer(ready))
                else:
                    self._pool.greet(loading[ready])

    def _decoder_returned(self, batch: Batch, answer: DecodeReport | RayError) -> None:
        if isinstance(answer, WorkerCrashedError | OutOfMemoryError):
            self._strike(batch, _death("The decoder", batch))
        elif isinstance(answer, RayTaskError):
            raise RunStoppedError(f"A worker cannot decode: {describe(answer.cause)}. Check its installation.")
        elif isinstance(answer, RayError):
            self._lost(batch, answer)
        else:
            self._accept_decoded(batch, answer)

    def _accept_decoded(self, batch: Batch, report: DecodeReport) -> None:
        if path := next(filter(can_see, report.unseen_paths), None):
            raise RunStoppedError(
                f"The worker on {report.host} cannot see {path}, which the driver can. Put the videos at the same "
                "path on every node, or on S3 with credentials on every node."
            )
        self.seconds["decoding"] += report.seconds
        outcomes, batch.items = list(zip(batch.items, report.outcomes, strict=True)), []
        for item, outcome in outcomes:
            if not isinstance(outcome, Failure):
                columns: Row = {"decode_seconds": report.seconds / len(outcomes), "frame_times": outcome}
                columns["donor_clip_ids"] = [donor.clip_id for donor in item.donors]
                batch.items.append(item)
                batch.rows.append(key_columns(self._step, item) | columns)  # each stage keeps the columns it has
        if batch.items:
            self._decoded.append(batch)
        # Its batch-mates count as working until the model says otherwise.
        self._fail([(item, outcome) for item, outcome in outcomes if isinstance(outcome, Failure)], len(batch.items))

    def _model_returned(self, batch: Batch, answer: Finished | Trouble | RayError) -> None:
        assert batch.member
        batch.member.busy = False
        if isinstance(answer, Finished):
            self._finish(batch, answer)
        elif isinstance(answer, Trouble):
            self._model_raised(batch, batch.member, answer)
        elif isinstance(answer, RayTaskError):
            if not isinstance(answer.cause, RayError):
                raise RunStoppedError(f"A worker failed: {describe(answer.cause)}")
            self._lost(batch, answer.cause)  # the frames went with their node
        else:
            self._pool.dismiss(batch.member)
            if isinstance(answer, OutOfMemoryError):
                self._out_of_memory(batch, "Ray ended the worker to save its node")
            elif self._pool.lost_with_node(batch.member, answer):
                self._lost(batch, answer)
            else:
                self._worker_died(batch)

    def _finish(self, batch: Batch, answer: Finished) -> None:
        self._losses = 0
        if len(batch.items) > 1:
            self._batch_deaths = 0
        if answer.fitting_batch_size and len(batch.items) >= self._backlog.batch_size:
            self._backlog.fit(answer.fitting_batch_size)
        self.seconds.update({"model": answer.model_seconds, "waiting": answer.waited_seconds})
        rows = pa.ipc.read_record_batch(pa.py_buffer(answer.rows), STAGE_SCHEMAS[self._step.stage])
        self._settle(batch.items, rows)

    def _model_raised(self, batch: Batch, member: Member, trouble: Trouble) -> None:
        failure = Failure("model_error", f"The model failed: {trouble.message}")
        if trouble.kind == "fatal":
            raise RunStoppedError(trouble.message)
        if trouble.kind == "out_of_memory":
            self._out_of_memory(batch, trouble.message)
        elif trouble.kind == "broken_device":  # every later call in that process would fail too
            self._pool.dismiss(member)
            self._strike(batch, failure)
        elif len(batch.items) > 1:
            self._backlog.isolate(batch.items)
        else:
            self._fail([(batch.items[0], failure)])

    def _worker_died(self, batch: Batch) -> None:
        self._batch_deaths += len(batch.items) > 1
        if self._batch_deaths > self._pool.wanted + 1:  # the kernel kills for lack of memory without a word
            self._halve(len(batch.items), "Workers keep dying")
        self._strike(batch, _death("The model", batch))

    def _out_of_memory(self, batch: Batch, detail: str) -> None:
        if len(batch.items) == 1:
            advice = "Lower --workers, or use a larger device."
            self._strike(batch, Failure("model_error", f"Out of memory on this clip alone. {advice} {detail}"))
        else:
            self._halve(len(batch.items), "Out of memory")
            self._backlog.put_back(batch.items)

    def _halve(self, failed_size: int, reason: str) -> None:
        before, self._batch_deaths = self._backlog.batch_size, 0
        self._backlog.halve(failed_size)
        if self._backlog.batch_size < before:
            self._progress.note(f"{reason} with batches of {failed_size}. Going on with {self._backlog.batch_size}.")

    def _strike(self, batch: Batch, failure: Failure) -> None:
        for item in batch.items:
            item.strikes += 1
        self._backlog.isolate(item for item in batch.items if item.strikes < _STRIKES)
        self._fail([(item, failure) for item in batch.items if item.strikes >= _STRIKES])

    def _lost(self, batch: Batch, error: RayError) -> None:
        self._losses += 1
        if self._losses > _LOSSES_PER_BATCH_IN_FLIGHT * (self._pool.wanted + sum(n.cores for n in self._pool.nodes)):
            raise RunStoppedError(f"Ray lost {self._losses} batches in a row. It says: {describe(error)}")
        self._backlog.put_back(batch.items)

    def _fail(self, failures: list[tuple[Item, Failure]], working: int = 0) -> None:
        if failures:
            rows = [failure_row(self._step, item, failure) for item, failure in failures]
            self._watch.record([None] * working)
            self._settle(
                [item for item, _ in failures], pa.RecordBatch.from_pylist(rows, STAGE_SCHEMAS[self._step.stage])
            )

    def _settle(self, items: list[Item], rows: pa.RecordBatch) -> None:
        self._clips_left -= len(items)
        self._committer.add(rows)
        errors = zip(items, rows["error_kind"].to_pylist(), rows["error"].to_pylist(), strict=True)
        # A clip that failed before says nothing new by failing again.
        outcomes = [Failure(kind, text) if kind else None for item, kind, text in errors if not (kind and item.attempt)]
        if self._clips_left:
            self._watch.record(outcomes)

    def _mention_starvation(self) -> None:
        if self._running:
            self._last_busy = time.monotonic()
        elif time.monotonic() > self._last_busy + _STARVED_SECONDS:
            self._last_busy = float("inf")
            ready = any(member.greeting for member in self._pool.members)
            awaited = "clips to be decoded" if ready else f"a worker to get a {'GPU' if self._pool.on_gpus else 'CPU'}"
            self._progress.note(f"Still waiting for {awaited}{'' if ready else ' and load the model'}.")

    def _abandon_work_in_flight(self) -> None:
        for ready in (
            ray.wait(list(self._running), num_returns=len(self._running), timeout=0)[0] if self._running else []
        ):
            if isinstance(answer := _answer(ready), Finished):
                self._committer.add(
                    pa.ipc.read_record_batch(pa.py_buffer(answer.rows), STAGE_SCHEMAS[self._step.stage])
                )


def _answer(ready: ray.ObjectRef) -> Any:
    try:
        return ray.get(ready)
    except RayError as error:
        return error


def _death(who: str, batch: Batch) -> Failure:
    if time.monotonic() - batch.sent >= batch.limit_seconds:
        advice = "If it is only slow, raise --clip-timeout-seconds."
        return Failure("timed_out", f"{who} gave no result for this clip within {batch.limit_seconds:.3g} s. {advice}")
    return Failure("crashed", f"{who} crashed on this clip {_STRIKES} times, or was killed for lack of memory.")
