"""Keeps a forked reader apart from the original and from the other readers, so that it gives no other frame.

Many a Dataset hides its errors behind a black clip, so a reader that reaches for something shared is noticed here.
"""

import os
import selectors
import socket
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

DESCRIPTORS = Path("/proc/self/fd")
_STANDARD_INPUT, _OUTPUTS = 0, (1, 2)

Result = TypeVar("Result")


class Isolation:
    """Unless it `may_write`, a reader must write to no file: the others might use that one for their own clips."""

    def __init__(self, own_descriptor: int, *, may_write: bool) -> None:
        inherited = {int(link.name) for link in DESCRIPTORS.iterdir()} - {_STANDARD_INPUT, *_OUTPUTS, own_descriptor}
        inherited = {number for number in inherited if os.path.lexists(f"{DESCRIPTORS}/{number}")}  # not the listing's
        self._dead_end, self._watched = socket.socketpair()
        self._dead_end.setblocking(False)
        self._watched.shutdown(socket.SHUT_WR)
        for number in inherited:
            self._unshare(number)
        # What is printed is gathered, to be told apart from what is written to files.
        with tempfile.TemporaryFile() as file:  # conda's Python has no os.memfd_create
            self._terminal, self._printed = os.dup(_OUTPUTS[1]), os.dup(file.fileno())
        for number in _OUTPUTS:
            os.dup2(self._printed, number)
        self._may_write = may_write

    def kept_during(self, work: Callable[[], Result]) -> Result | None:
        """Its result, or None if it reached for something shared."""
        before_bytes = 0 if self._may_write else _written_bytes()
        result = work()
        printed = os.pread(self._printed, os.fstat(self._printed).st_size, 0)
        has_written = not self._may_write and _written_bytes() - before_bytes > len(printed)
        os.ftruncate(self._printed, os.lseek(self._printed, 0, os.SEEK_SET))
        with suppress(OSError):
            os.write(self._terminal, printed)
        with selectors.DefaultSelector() as selector:
            selector.register(self._watched, selectors.EVENT_READ)
            return None if has_written or selector.select(0) else result

    def _unshare(self, number: int) -> None:
        """A file is opened again at the same position. A socket or a pipe leads to a dead end."""
        import fcntl

        mode, flags = os.fstat(number).st_mode, fcntl.fcntl(number, fcntl.F_GETFL)
        if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode):
            own = os.dup(self._dead_end.fileno())
        elif stat.S_ISREG(mode) and flags & os.O_ACCMODE != os.O_WRONLY:
            own = os.open(f"{DESCRIPTORS}/{number}", flags & (os.O_ACCMODE | os.O_APPEND))
            os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
        else:
            return
        os.dup2(own, number, os.get_inheritable(number))
        os.close(own)


def _written_bytes() -> int:
    """By this process, and by the programs that it has run."""
    return int(Path("/proc/self/io").read_text().partition("wchar:")[2].split()[0])
