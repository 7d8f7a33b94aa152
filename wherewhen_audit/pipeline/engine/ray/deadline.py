"""Ends a worker process that hangs.

A native thread does it. That works in a blocked system call and in code that never releases the interpreter, on every
system, and the clock starts with the work, however long it was queued.
"""

import faulthandler
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    postpone_deadline(seconds)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def postpone_deadline(seconds: float) -> None:
    faulthandler.dump_traceback_later(min(seconds, 4e6), file=2, exit=True)  # Windows cannot wait much longer
