"""Runs one job: decodes ahead, gives each worker one batch at a time, and reads what Ray answers.

Ray's own retries are off. They would repeat a clip that crashes for ever, and blame the calls queued behind it.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError, WorkerCrashedError

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.backlog import Backlog
from wherewhen_audit.pipeline.capacity import first_batch_size
from wherewhen_audit.pipeline.committer import Committer
from wherewhen_audit.pipeline.decoding import DecodeReport, can_see, decode_batch
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.ray.pool import Member, Pool
from wherewhen_audit.pipeline.ray.worker import Finished, Trouble
from wherewhen_audit.pipeline.retries import STRIKES, Triage
from wherewhen_audit.pipeline.work import Call, Failure, Item, Job, Row, key_columns
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.schemas.tables import STAGE_SCHEMAS
from wherewhen_audit.text import describe

DECODING_SECONDS = 60.0  # for each clip
PATIENCE_SECONDS = 60.0  # the least that a silent model gets
PATIENCE_PASSES = 100  # a silent model also gets as long as this many forward passes of its batch take

_POLL_SECONDS = 0.05
_STARVED_SECONDS = 90


@dataclass
class Batch:
    items: list[Item]
    frames: ray.ObjectRef
    sent: float
    limit_seconds: float
    rows: list[Row] = field(default_factory=list)


class Scheduler:
    def __init__(
        self, job: Job, pool: Pool, committer: Committer, config: RunConfig, sampling: Sampling, progress: Progress
    ) -> None:
        self.seconds: Counter[str] = Counter()
        self._step, self._pool, self._committer, self._progress = job.step, pool, committer, progress
        self._sampling, self._timeout_seconds = sampling, config.clip_timeout_seconds
        size = config.batch_size or first_batch_size(sampling, job.step.stage, pool.memory_bytes_per_worker)
        self._backlog = Backlog(job, size, fitted=config.batch_size is None)
        self._triage = Triage(job, self._backlog, committer, progress)
        self._decode: Any = ray.remote(num_cpus=1, num_returns=2, max_retries=0)(decode_batch)
        self._decoding: dict[ray.ObjectRef, Batch] = {}
        self._decoded: deque[Batch] = deque()
        self._running: dict[ray.ObjectRef, tuple[Batch, Member]] = {}
        self._last_busy = time.monotonic()

    def run(self, between_rounds: Callable[[], None]) -> None:
        while self._triage.clips_left:
            between_rounds()
            self._pool.tend(self._triage.clips_left)
            self._start_model_calls()
            self._start_decoding()
            self._collect()
            self._committer.advance()
            self._mention_starvation()

    def _start_decoding(self) -> None:
        ahead = self._pool.wanted + sum(node.cores for node in self._pool.nodes)
        while self._backlog and len(self._decoding) + len(self._decoded) < ahead:
            items = self._backlog.take(self._pool.wanted)
            limit_seconds = self._timeout_seconds or DECODING_SECONDS
            clips = [(item.clip, *item.donors) for item in items]
            frames, report = self._decode.remote(clips, self._sampling, limit_seconds)
            self._decoding[report] = Batch(items, frames, time.monotonic(), limit_seconds)

    def _start_model_calls(self) -> None:
        while self._decoded and (member := self._pool.idle()) and member.greeting:
            batch = self._decoded.popleft()
            size = len(batch.items)
            if size > self._backlog.batch_size:
                self._backlog.put_back(batch.items)
                continue
            patience_seconds = PATIENCE_SECONDS + PATIENCE_PASSES * size * member.greeting.pass_seconds
            batch.limit_seconds = size * self._timeout_seconds if self._timeout_seconds else patience_seconds
            batch.sent, member.busy = time.monotonic(), True
            call = Call(self._step, batch.rows, [item.explain_row for item in batch.items if item.explain_row])
            self._running[member.actor.process.remote(call, batch.frames, batch.limit_seconds)] = batch, member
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
                    self._decoder_returned(self._decoding.pop(ready), _answer(ready))
                else:
                    self._pool.greet(loading[ready])

    def _decoder_returned(self, batch: Batch, answer: DecodeReport | RayError) -> None:
        if isinstance(answer, RayTaskError):
            raise RunStoppedError(f"A worker cannot decode: {describe(answer.cause)}. Check its installation.")
        if isinstance(answer, WorkerCrashedError | OutOfMemoryError):
            self._triage.strike(batch.items, _death("The decoder", batch))
        elif isinstance(answer, RayError):
            self._triage.lost(batch.items, describe(answer))
        else:
            self._accept_decoded(batch, answer)

    def _accept_decoded(self, batch: Batch, report: DecodeReport) -> None:
        if path := next(filter(can_see, report.unseen_paths), None):
            raise RunStoppedError(
                f"The worker on {report.host} cannot see {path}, which the driver can. Put the videos at the same "
                "path on every node, or on S3 with credentials on every node."
            )
        self.seconds.update({"decoding": report.seconds})
        outcomes, batch.items = list(zip(batch.items, report.outcomes, strict=True)), []
        for item, outcome in outcomes:
            if not isinstance(outcome, Failure):
                columns: Row = {"decode_seconds": report.seconds / len(outcomes), "frame_times": outcome}
                columns["donor_clip_ids"] = [donor.clip_id for donor in item.donors]
                batch.items.append(item)
                batch.rows.append(key_columns(self._step, item) | columns)  # each stage keeps the columns it has
        if batch.items:
            self._decoded.append(batch)
        failures = [(item, outcome) for item, outcome in outcomes if isinstance(outcome, Failure)]
        self._triage.failed(failures, working_mates=len(batch.items))

    def _model_returned(self, batch: Batch, member: Member, answer: Finished | Trouble | RayError) -> None:
        member.busy = False
        if isinstance(answer, Finished):
            self.seconds.update({"model": answer.model_seconds, "waiting": answer.waited_seconds})
            self._backlog.fit(len(batch.items), answer.fitting_batch_size)
            schema = STAGE_SCHEMAS[self._step.stage]
            self._triage.finished(batch.items, pa.ipc.read_record_batch(pa.py_buffer(answer.rows), schema))
        elif isinstance(answer, Trouble):
            self._model_raised(batch, member, answer)
        elif isinstance(answer, RayTaskError):
            if not isinstance(answer.cause, RayError):
                raise RunStoppedError(f"A worker failed: {describe(answer.cause)}")
            self._triage.lost(batch.items, describe(answer.cause))  # the frames went with their node
        else:
            self._pool.dismiss(member)
            if isinstance(answer, OutOfMemoryError):
                self._triage.out_of_memory(batch.items, "Ray ended the worker to save its node.")
            elif self._pool.lost_with_node(member, answer):
                self._triage.lost(batch.items, describe(answer))
            else:
                self._triage.worker_died(batch.items, _death("The model", batch), self._pool.wanted)

    def _model_raised(self, batch: Batch, member: Member, trouble: Trouble) -> None:
        failure = Failure("model_error", f"The model failed: {trouble.message}")
        match trouble.kind:
            case "fatal":
                raise RunStoppedError(trouble.message)
            case "out_of_memory":
                self._triage.out_of_memory(batch.items, trouble.message)
            case "broken_device":  # every later call in that process would fail too
                self._pool.dismiss(member)
                self._triage.strike(batch.items, failure)
            case "error":
                self._triage.raised(batch.items, failure)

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


def _answer(ready: ray.ObjectRef) -> Any:
    try:
        return ray.get(ready)
    except RayError as error:
        return error


def _death(who: str, batch: Batch) -> Failure:
    if time.monotonic() - batch.sent >= batch.limit_seconds:
        advice = "If it is only slow, raise --clip-timeout-seconds."
        return Failure("timed_out", f"{who} gave no result for this clip within {batch.limit_seconds:.1f} s. {advice}")
    return Failure("crashed", f"{who} crashed on this clip {STRIKES} times, or was killed for lack of memory.")
