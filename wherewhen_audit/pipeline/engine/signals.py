"""SIGTERM and Ctrl-C, put off until the driver can stop with nothing half done."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wherewhen_audit.errors import Interrupted, Terminated

_ENDINGS = {signal.SIGINT: Interrupted, signal.SIGTERM: Terminated}


class StopRequest:
    def __init__(self) -> None:
        self._received: signal.Signals | None = None
        self._is_urgent = False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "StopRequest":
        if threading.current_thread() is threading.main_thread():  # no other may handle signals
            self._previous = {number: signal.getsignal(number) for number in _ENDINGS}
        self._listen()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    @contextmanager
    def while_ray_starts(self) -> Iterator[None]:
        """Ray installs a handler of its own for SIGTERM, which exits."""
        self.raise_if_received()
        try:
            yield
        except SystemExit:
            self._received = signal.SIGTERM
        finally:
            self._listen()
        self.raise_if_received()

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For work that leaves nothing half done. A signal ends it as KeyboardInterrupt, which no library swallows."""
        try:
            self._is_urgent = True
            self.raise_if_received()
            yield
        except KeyboardInterrupt:
            self.raise_if_received()
            raise
        finally:
            self._is_urgent = False

    def raise_if_received(self) -> None:
        if self._received:
            raise _ENDINGS[self._received]

    def _listen(self) -> None:
        for number in self._previous:
            signal.signal(number, self._remember)

    def _remember(self, number: int, _: object) -> None:
        if self._received == number == signal.SIGINT:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self._received = signal.Signals(number)
        if self._is_urgent:
            raise KeyboardInterrupt
