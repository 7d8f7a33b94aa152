"""What a run tells whoever is watching: on stderr, a live bar in a terminal and a line now and then in a log."""

import html
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from wherewhen_audit.text import clock, printable

# In a log, a line comes after a tenth of the time that a step has taken, within these limits.
_LEAST_LOG_SECONDS, _MOST_LOG_SECONDS = 6, 60
_NOTEBOOK_SECONDS = 0.5


class Progress:
    """Tells no one."""

    def note(self, text: str) -> None:
        """A remark that stays on the screen."""

    def say(self, text: str) -> None:
        """The same, where nothing is amiss."""

    @contextmanager
    def waiting(self, title: str) -> Iterator[None]:
        """For work that cannot be counted. It is mentioned only if it takes a while."""
        yield

    def begin(self, title: str, total: int, done: int, unit: str = "clips") -> None:
        """A step starts on `total` items, of which earlier commands finished `done`."""

    def grow(self, total: int, done: int) -> None:
        """Another round adds as many."""

    def working(self) -> None:
        """A worker has been given a batch. Before the first, time goes on starting up."""

    def advance(self, items: int, failed: int) -> None:
        """More items were committed, the failed ones included."""

    def end(self) -> None:
        """The step has no more."""

    def nested(self) -> "Progress":
        """For a step that runs in the midst of another."""
        return self


class TerminalProgress(Progress):
    def __init__(self, bars: rich.progress.Progress) -> None:
        self._bars, self._line = bars, ""
        self._began = self._logged = time.monotonic()

    def note(self, text: str) -> None:
        self._bars.console.print(printable(text), style="yellow", soft_wrap=True)

    def say(self, text: str) -> None:
        self._bars.console.print(printable(text), soft_wrap=True)

    @contextmanager
    def waiting(self, title: str) -> Iterator[None]:
        task = self._bars.add_task(title, total=None, detail="")
        self._line, self._began = title, time.monotonic()
        try:
            yield
        finally:
            self._line = ""
            self._bars.remove_task(task)

    def begin(self, title: str, total: int, done: int, unit: str = "clips") -> None:
        self._task = self._bars.add_task(title, total=total, completed=done, detail="")
        self._title, self._total, self._done, self._unit = title, total, done, unit
        self._began, self._new, self._failed = time.monotonic(), 0, 0
        self._start_of_work: float | None = None
        self._show("already done" if done == total else "starting", log=True)

    def grow(self, total: int, done: int) -> None:
        self._total, self._done = self._total + total, self._done + done

    def working(self) -> None:
        if self._start_of_work is None:
            self._start_of_work = time.monotonic()
            self._show("first batch running", log=False)

    def advance(self, items: int, failed: int) -> None:
        self._done, self._new, self._failed = self._done + items, self._new + items, self._failed + failed
        self._show(self._detail(has_ended=False), log=False)

    def end(self) -> None:
        if self._new:
            self._show(self._detail(has_ended=True), log=True)
        self._line, self._began = "Preparing what comes next", time.monotonic()

    def nested(self) -> Progress:
        return type(self)(self._bars)

    def break_silence(self) -> None:
        now = time.monotonic()
        if self._line and now > self._logged + min(
            max((now - self._began) / 10, _LEAST_LOG_SECONDS), _MOST_LOG_SECONDS
        ):
            self._log(f" ({clock(now - self._began)} so far)")

    def _detail(self, *, has_ended: bool) -> str:
        now = time.monotonic()
        details = [f"took {clock(now - self._began)}" if has_ended else "starting"]
        if self._start_of_work:
            rate = self._new / (now - self._start_of_work)
            speed = f"{rate:.1f} {self._unit}/s" if rate >= 1 else f"{1 / rate:.1f} s each"
            details = [speed, details[0] if has_ended else f"{clock((self._total - self._done) / rate)} left"]
        return ", ".join(details + [f"{self._failed:,} failed"] * bool(self._failed))

    def _show(self, detail: str, *, log: bool) -> None:
        self._bars.update(self._task, total=self._total, completed=self._done, detail=detail)
        self._line = f"{self._title}: {self._done:,} of {self._total:,} {self._unit}, {detail}"
        if log:
            self._log()

    def _log(self, remark: str = "") -> None:
        self._logged = time.monotonic()
        if self._bars.disable:
            self._bars.console.print(self._line + remark, soft_wrap=True)


class NotebookProgress(TerminalProgress):
    """Rewrites one output for each step, and so needs no widgets."""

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

    def _log(self, remark: str = "") -> None:
        """A running cell shows that it is busy."""


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    err = Console(markup=False, emoji=False, highlight=False, stderr=True, force_jupyter=False)
    bars = rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(24),
        rich.progress.TaskProgressColumn("{task.completed:.0f}/{task.total:.0f}"),
        rich.progress.TextColumn("{task.fields[detail]}"),
        console=err,
        disable=not err.is_interactive or Console().is_jupyter,
        refresh_per_second=2,
    )
    progress, ended = (NotebookProgress if Console().is_jupyter else TerminalProgress)(bars), threading.Event()

    def watch() -> None:
        while not ended.wait(0.5):
            progress.break_silence()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        with bars:
            yield progress
    finally:
        ended.set()
        watcher.join()
