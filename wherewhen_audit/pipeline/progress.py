"""What a run tells whoever is watching: on stderr, a live bar in a terminal and a line now and then in a log."""

import html
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from wherewhen_audit.text import clock, printable

_LOG_SECONDS = 30
_NOTEBOOK_SECONDS = 0.5


class Progress:
    """Tells no one."""

    def note(self, text: str) -> None:
        """A remark that stays on the screen."""

    def begin(self, title: str, total: int, done: int, unit: str = "clips") -> None:
        """A stage starts on `total` clips, of which earlier commands finished `done`."""

    def working(self) -> None:
        """A worker has been given a batch. Before the first, time goes on starting up."""

    def advance(self, clips: int, failed: int) -> None:
        """More clips were committed, the failed ones included."""


class TerminalProgress(Progress):
    def __init__(self, bars: rich.progress.Progress) -> None:
        self._bars = bars

    def note(self, text: str) -> None:
        self._bars.console.print(printable(text), style="yellow", soft_wrap=True)

    def begin(self, title: str, total: int, done: int, unit: str = "clips") -> None:
        self._task = self._bars.add_task(title, total=total, completed=done, detail="")
        self._title, self._total, self._done, self._failed = title, total, done, 0
        self._unit = unit
        self._began = self._logged = time.monotonic()
        self._start_of_work: tuple[float, int] | None = None  # when, and with how many clips done
        self._show("already done" if done == total else "starting", log=total > 0)

    def working(self) -> None:
        if self._start_of_work is None:
            self._start_of_work = time.monotonic(), self._done
            self._show("first batch running", log=False)

    def advance(self, clips: int, failed: int) -> None:
        self._done += clips
        self._failed += failed
        now, finished = time.monotonic(), self._done == self._total
        details = [f"took {clock(now - self._began)}"] if finished else ["starting"]
        if self._start_of_work:
            rate = (self._done - self._start_of_work[1]) / (now - self._start_of_work[0])
            speed = f"{rate:.1f} {self._unit}/s" if rate >= 1 else f"{1 / rate:.1f} s each"
            details = [speed, details[0] if finished else f"{clock((self._total - self._done) / rate)} left"]
        details += [f"{self._failed:,} failed"] if self._failed else []
        self._show(", ".join(details), log=finished or now > self._logged + _LOG_SECONDS)

    def _show(self, detail: str, *, log: bool) -> None:
        self._bars.update(self._task, completed=self._done, detail=detail)
        if log and self._bars.disable:
            self._logged = time.monotonic()
            self._bars.console.print(
                f"{self._title}: {self._done:,} of {self._total:,} {self._unit}, {detail}", soft_wrap=True
            )


class NotebookProgress(TerminalProgress):
    """Rewrites one output for each stage, and so needs no widgets."""

    def begin(self, title: str, total: int, done: int, unit: str = "clips") -> None:
        from IPython.display import display

        self._output, self._shown = display({"text/plain": title}, raw=True, display_id=True), 0.0
        super().begin(title, total, done, unit)

    def _show(self, detail: str, *, log: bool) -> None:
        if log or time.monotonic() > self._shown + _NOTEBOOK_SECONDS:
            self._shown = time.monotonic()
            text = f"{self._title}: {self._done:,} of {self._total:,} {self._unit}, {detail}"
            bar = f'<progress value="{self._done}" max="{max(1, self._total)}"></progress> {html.escape(text)}'
            self._output.update({"text/plain": text, "text/html": bar}, raw=True)


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    err = Console(markup=False, emoji=False, highlight=False, stderr=True, force_jupyter=False)
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(24),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TextColumn("{task.fields[detail]}"),
        console=err,
        disable=not err.is_interactive or Console().is_jupyter,
        refresh_per_second=2,
    )
    with bars:
        yield (NotebookProgress if Console().is_jupyter else TerminalProgress)(bars)
