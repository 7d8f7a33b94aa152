"""One step's items on their way to rows. A runner only moves the batches: what each result means is decided here."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip, Resampled
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.engine.committer import Committer
from wherewhen_audit.pipeline.engine.decoding import DecodeReport
from wherewhen_audit.pipeline.engine.frame_cache import FrameCache, Frames
from wherewhen_audit.pipeline.engine.retries import Backlog, Retries
from wherewhen_audit.pipeline.engine.work import Call, Failure, Fed, Finished, Trouble, key_columns
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.steps.step import Item, Setup


@dataclass(frozen=True)
class Order:
    """A batch on its way to be decoded."""

    items: list[Item]
    held: dict[str, Frames]  # by the cache
    missing: list[Clip]


class Job:
    def __init__(
        self,
        setup: Setup,
        backlog: Backlog,
        earlier_successes: int,
        committer: Committer,
        cache: FrameCache,
        progress: Progress,
    ) -> None:
        self.setup, self.backlog, self.committer, self.progress = setup, backlog, committer, progress
        self.retries = Retries(setup, backlog, earlier_successes, committer, progress)
        self.seconds: Counter[str] = Counter()
        self._cache = cache

    def add_round(self, items: Iterable[Item], count: int) -> None:
        self.backlog.fill(items, count)
        self.retries.items_left = count

    def take(self, workers: int) -> Order:
        items = self.backlog.take(workers)
        clips = {clip.clip_id: clip for item in items for clip in item.clips}
        return Order(items, self._cache.held(clips), self._cache.missing(clips.values()))

    def accept_decoded(
        self, order: Order, pixels: Sequence[Any], report: DecodeReport
    ) -> tuple[Call, list[Any]] | None:
        """The call for the items whose clips decoded, if any did, and the pixels that go with it."""
        self.seconds.update({"decoding": report.seconds})
        frames, faults = dict(order.held), {}
        for clip, array, outcome in zip(order.missing, pixels, report.outcomes, strict=True):
            if isinstance(outcome, Failure):
                faults[clip.clip_id] = outcome
            else:
                frames[clip.clip_id] = Frames(array, *outcome)
        self._cache.count_decoding(clip for clip in order.missing if clip.clip_id in frames)
        self._cache.offer(frames)
        call, failures, blamed = Call(self.setup, [], []), [], []
        for item in order.items:
            if faults:  # a view that fails is no fault of its clip
                item.companions = tuple(
                    c for c in item.companions if c.clip_id in frames or not isinstance(c, Resampled)
                )
            if faulty := next((clip for clip in item.clips if clip.clip_id in faults), None):
                kind, message = faults[faulty.clip_id]
                whose = "" if faulty is item.clip else f"The clip {faulty.clip_id} of its sample failed: "
                failures.append((item, Failure(kind, whose + message)))
                blamed.append(faulty.clip_id)
            else:
                call.items.append(item)
                columns = {"decode_seconds": report.seconds / len(order.items)} | frames[item.clip.clip_id].columns
                call.rows.append(key_columns(self.setup, item) | columns)  # each step keeps the columns it has
        self.retries.failed(failures, working_mates=len(call.items), blamed=blamed)
        return (call, [frames[clip_id].pixels for clip_id in call.clip_ids]) if call.items else None

    def lose_frames(self, call: Call, detail: str) -> None:
        self._cache.drop(call.clip_ids)
        self.retries.lost(call.items, detail)

    def admits(self, call: Call) -> bool:
        """A batch that was decoded before the size was halved goes back, to be split."""
        if len(call.items) > self.backlog.batch_size:
            self.backlog.put_back(call.items)
            return False
        return True

    def accept_assistance(self, call: Call, report: Fed | Finished | Trouble) -> bool:
        """Whether the call goes on to the model."""
        if isinstance(report, Fed):
            self.seconds.update({"preparing": report.seconds})
        else:
            self.accept_answer(call, report)
        return isinstance(report, Fed)

    def accept_answer(self, call: Call, answer: Finished | Trouble) -> None:
        if isinstance(answer, Finished):
            by_model = {"model": answer.model_seconds, "waiting": answer.waited_seconds}
            self.seconds.update(by_model if self.setup.uses else {"preparing": answer.model_seconds})
            self.backlog.fit(len(call.items), answer.fitting_batch_size)
            rows = pa.ipc.read_record_batch(pa.py_buffer(answer.rows), self.setup.step.table.schema)
            self.retries.finished(call.items, rows)
            return
        who = {None: "step", "segmenter": "segmenter"}.get(self.setup.uses, "model")
        failure = Failure("model_error", f"The {who} failed: {answer.message}")
        match answer.kind:
            case "fatal":
                raise RunStoppedError(answer.message)
            case "out_of_memory":
                self.retries.out_of_memory(call.items, answer.message)
            case "broken_device":
                self.retries.strike(call.items, failure)
            case "error":
                self.retries.raised(call.items, failure)


class Runner(Protocol):
    """Takes batches to a model: in Ray's workers, or in this process."""

    @property
    def devices(self) -> Counter[str]: ...

    @property
    def cache_bytes(self) -> float: ...

    @property
    def memory_bytes_per_worker(self) -> float: ...

    @property
    def on_gpus(self) -> bool: ...

    def run(self, job: Job, between_batches: Callable[[], None], filler: Job | None = None) -> None:
        """The model takes a batch of the `filler` whenever none of the job's is ready."""

    def finish(self, filler: Job) -> None:
        """Waits for its batches that a model has begun, and forgets the others."""

    def fetch(self, frames: list[Frames]) -> list[np.ndarray | None]:
        """The cache's pixels, on the driver. None for any that are lost."""
