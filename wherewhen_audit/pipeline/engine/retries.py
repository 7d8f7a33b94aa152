"""What becomes of a batch's items: a row, or another try.

When a process dies, each clip that it held gets a strike and is tried again alone. A clip fails at its third strike.
A lost node gives no strike, unless the same clip is lost again and again. If nearly every clip fails, the cause is not
in the clips, and the run stops.
"""

import itertools
import math
from collections import Counter, deque
from collections.abc import Iterable, Sequence

import pyarrow as pa

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.engine.capacity import LARGEST_BATCH
from wherewhen_audit.pipeline.engine.committer import Committer
from wherewhen_audit.pipeline.engine.work import Failure, failure_rows, item_outcomes
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.steps.step import Item, Setup

STRIKES = 3

_FREE_LOSSES = 5
_WINDOW = 100
_FEWEST_OUTCOMES = 30
_FEWEST_DEATHS = 5  # each costs several restarts, so fewer are awaited
_FAILING_SHARE = 0.9


class Backlog:
    """The items that are still to be decoded, and the size of the batches that they go in."""

    def __init__(self, batch_size: int, *, fitted: bool) -> None:
        self.batch_size = batch_size
        self._fitted = fitted
        self._ceiling = LARGEST_BATCH
        self._returned: deque[list[Item]] = deque()
        self.fill((), 0)

    def fill(self, items: Iterable[Item], count: int) -> None:
        """With the next round."""
        self.total = self._fresh_count = count
        self._fresh = iter(items)

    def __bool__(self) -> bool:
        return bool(self._returned or self._fresh_count)

    def take(self, workers: int) -> list[Item]:
        if self._returned:
            items = self._returned.popleft()
            self.put_back(items[self.batch_size :])
            return items[: self.batch_size]
        # Batches shrink towards the end, so that the workers finish together.
        full = min(self.batch_size, math.ceil(self.total / workers))
        size = min(full, self._fresh_count, max(full // 4, math.ceil(self._fresh_count / workers)))
        self._fresh_count -= size
        return list(itertools.islice(self._fresh, size))

    def put_back(self, items: list[Item]) -> None:
        if items:
            self._returned.appendleft(items)

    def isolate(self, items: Iterable[Item]) -> None:
        """Try each alone, next."""
        self._returned.extendleft([item] for item in reversed(list(items)))

    def fit(self, measured_size: int, fitting_size: int | None) -> None:
        """A worker says what would fit. Only a full batch is a fair measure of that."""
        if self._fitted and fitting_size and measured_size >= self.batch_size:
            self.batch_size = min(fitting_size, self._ceiling)

    def limit(self, size: int) -> None:
        self._ceiling = self.batch_size = max(1, min(self.batch_size, size))


class Retries:
    def __init__(
        self, setup: Setup, backlog: Backlog, earlier_successes: int, committer: Committer, progress: Progress
    ) -> None:
        self.items_left = 0
        self._setup, self._backlog, self._committer, self._progress = setup, backlog, committer, progress
        self._watch = FailureWatch(earlier_successes)
        self._failed_clip_ids: set[str] = set()
        self._batch_deaths = 0  # since a batch of several clips last finished

    def finished(self, items: Sequence[Item], rows: pa.RecordBatch) -> None:
        if len(items) > 1:
            self._batch_deaths = 0
        self._settle(items, rows)

    def failed(
        self, failures: Sequence[tuple[Item, Failure]], working_mates: int = 0, blamed: Sequence[str] = ()
    ) -> None:
        """`working_mates` are still on their way. Without them, quick failures would look like the rule.

        `blamed` has the id of the clip at fault for each, which may be a companion.
        """
        if failures:
            self._watch.record([None] * working_mates)
            self._settle([item for item, _ in failures], failure_rows(self._setup, failures), blamed)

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
        self._backlog.limit(failed_size // 2)
        if self._backlog.batch_size < before:
            self._progress.note(f"{reason} with batches of {failed_size}. Going on with {self._backlog.batch_size}.")

    def _settle(self, items: Sequence[Item], rows: pa.RecordBatch, blamed: Sequence[str] = ()) -> None:
        self.items_left -= len(items)
        self._committer.add(rows)
        outcomes: list[Failure | None] = []
        clip_ids = blamed or [item.clip.clip_id for item in items]
        for item, clip_id, row in zip(items, clip_ids, item_outcomes(rows), strict=True):
            if not row["error_kind"]:
                outcomes.append(None)
            elif not item.attempt and clip_id not in self._failed_clip_ids:  # to fail again says nothing new
                self._failed_clip_ids.add(clip_id)
                outcomes.append(Failure(row["error_kind"], row["error"]))
        if self.items_left:
            self._watch.record(outcomes)


class FailureWatch:
    def __init__(self, earlier_successes: int) -> None:
        self._recent: deque[Failure | None] = deque([None] * min(earlier_successes, _WINDOW), _WINDOW)

    def record(self, outcomes: Sequence[Failure | None]) -> None:
        self._recent.extend(outcomes)
        if not any(outcomes):
            return
        failures = [failure for failure in self._recent if failure]
        deaths = sum(failure.kind in ("crashed", "timed_out") for failure in failures)
        enough = len(self._recent) >= _FEWEST_OUTCOMES or deaths >= _FEWEST_DEATHS
        if enough and len(failures) >= _FAILING_SHARE * len(self._recent):
            raise nearly_all_failed(f"Stopped early: {len(failures)} of the last {len(self._recent)} clips", failures)


def nearly_all_failed(which_clips: str, failures: Sequence[Failure]) -> RunStoppedError:
    kind, count = Counter(failure.kind for failure in failures).most_common(1)[0]
    example = next(failure.message for failure in failures if failure.kind == kind)
    return RunStoppedError(
        f"{which_clips} failed, {count} of them as `{kind}`. For example: {example.rstrip('.')}. "
        "Fix the cause, then repeat the command with --retry-failed."
    )
