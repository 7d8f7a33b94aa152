"""The clips of a job that are still to be decoded, and the size of the batches that they go in."""

import itertools
import math
from collections import deque
from collections.abc import Iterable

from wherewhen_audit.pipeline.capacity import LARGEST_BATCH
from wherewhen_audit.pipeline.work import Item, Job


class Backlog:
    def __init__(self, job: Job, batch_size: int, *, fitted: bool) -> None:
        self.batch_size = batch_size
        self._fitted = fitted
        self._ceiling = LARGEST_BATCH
        self._total = self._fresh_count = job.count
        self._fresh = iter(job.items)
        self._returned: deque[list[Item]] = deque()

    def __bool__(self) -> bool:
        return bool(self._returned or self._fresh_count)

    def take(self, workers: int) -> list[Item]:
        if self._returned:
            items = self._returned.popleft()
            self.put_back(items[self.batch_size :])
            return items[: self.batch_size]
        # Batches shrink towards the end, so that the workers finish together.
        full = min(self.batch_size, math.ceil(self._total / workers))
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

    def halve(self, failed_size: int) -> None:
        self._ceiling = self.batch_size = max(1, min(self.batch_size, failed_size // 2))
