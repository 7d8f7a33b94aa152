"""What becomes of a batch's clips: a row, or another try.

When a process dies, each clip that it held gets a strike and is tried again alone. A clip fails at its third strike.
A lost node gives no strike, unless the same clip is lost again and again.
"""

from collections.abc import Sequence

import pyarrow as pa

from wherewhen_audit.pipeline.backlog import Backlog
from wherewhen_audit.pipeline.committer import Committer
from wherewhen_audit.pipeline.failure_watch import FailureWatch
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.work import Failure, Item, Job, failure_rows

STRIKES = 3

_FREE_LOSSES = 5


class Triage:
    def __init__(self, job: Job, backlog: Backlog, committer: Committer, progress: Progress) -> None:
        self.clips_left = job.count
        self._step, self._backlog, self._committer, self._progress = job.step, backlog, committer, progress
        self._watch = FailureWatch(job.earlier_successes)
        self._batch_deaths = 0  # since a batch of several clips last finished

    def finished(self, items: Sequence[Item], rows: pa.RecordBatch) -> None:
        if len(items) > 1:
            self._batch_deaths = 0
        self._settle(items, rows)

    def failed(self, failures: Sequence[tuple[Item, Failure]], working_mates: int = 0) -> None:
        """`working_mates` are still on their way. Without them, quick failures would look like the rule."""
        if failures:
            self._watch.record([None] * working_mates)
            self._settle([item for item, _ in failures], failure_rows(self._step, failures))

    def raised(self, items: list[Item], failure: Failure) -> None:
        if len(items) > 1:
            self._backlog.isolate(items)
        else:
            self.failed([(items[0], failure)])

    def strike(self, items: list[Item], failure: Failure) -> None:
        for item in items:
            item.strikes += 1
        self._backlog.isolate(item for item in items if item.strikes < STRIKES)
        self.failed([(item, failure) for item in items if item.strikes >= STRIKES])

    def worker_died(self, items: list[Item], failure: Failure, workers: int) -> None:
        self._batch_deaths += len(items) > 1
        if self._batch_deaths > workers + 1:  # the kernel kills for lack of memory without a word
            self._halve(len(items), "Workers keep dying")
        self.strike(items, failure)

    def out_of_memory(self, items: list[Item], detail: str) -> None:
        if len(items) > 1:
            self._halve(len(items), "Out of memory")
            self._backlog.put_back(items)
        else:
            advice = "Give each worker more: lower --workers, or use a larger device."
            self.strike(items, Failure("model_error", f"Out of memory on this clip alone. {advice} {detail}"))

    def lost(self, items: list[Item], detail: str) -> None:
        for item in items:
            item.losses += 1
        if items[0].losses > _FREE_LOSSES:
            self.strike(items, Failure("crashed", f"Ray lost this clip's work {items[0].losses} times. {detail}"))
        else:
            self._backlog.put_back(items)

    def _halve(self, failed_size: int, reason: str) -> None:
        before, self._batch_deaths = self._backlog.batch_size, 0
        self._backlog.halve(failed_size)
        if self._backlog.batch_size < before:
            self._progress.note(f"{reason} with batches of {failed_size}. Going on with {self._backlog.batch_size}.")

    def _settle(self, items: Sequence[Item], rows: pa.RecordBatch) -> None:
        self.clips_left -= len(items)
        self._committer.add(rows)
        errors = zip(items, rows["error_kind"].to_pylist(), rows["error"].to_pylist(), strict=True)
        # A clip that failed before says nothing new by failing again.
        outcomes = [Failure(kind, text) if kind else None for item, kind, text in errors if not (kind and item.attempt)]
        if self.clips_left:
            self._watch.record(outcomes)
