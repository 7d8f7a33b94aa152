"""Ends a worker process that hangs.

The kernel does it, with an alarm that nothing handles. That works in a blocked system call and in native code that
never releases the interpreter, and the clock starts with the work, however long it was queued.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    postpone_deadline(seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def postpone_deadline(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))  # the timer cannot hold much more
