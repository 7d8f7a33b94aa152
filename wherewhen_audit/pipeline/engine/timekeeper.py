"""Keeps the account of a command's time, and tells the user what it shows."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.reports.time_spent import slow_reading, time_spent
from wherewhen_audit.schemas.run_record import Invocation


class Timekeeper:
    def __init__(self, command: Invocation, dataset_name: str, progress: Progress) -> None:
        self._command, self._dataset_name, self._progress = command, dataset_name, progress
        self._has_named_bottleneck = False

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        """A step that runs in the midst of it has its own time."""
        spent = self._command.step_seconds
        spent.setdefault(title, 0)
        started, before = time.perf_counter(), sum(spent.values())
        try:
            yield
        finally:
            spent[title] += time.perf_counter() - started - (sum(spent.values()) - before)

    def take(self, seconds: Counter[str]) -> None:
        """Moves them into the account."""
        self._command.seconds = dict(Counter(self._command.seconds) + seconds)
        seconds.clear()
        if not self._has_named_bottleneck and (advice := slow_reading(self._command.seconds, self._dataset_name)):
            self._has_named_bottleneck = True
            self._progress.note(advice)

    def sum_up(self) -> None:
        self._progress.say(time_spent(self._command))
