"""Copies of this process that read clips, as a DataLoader's workers do.

A copy must never give another frame than the original would. So it shares no position in a file, and no connection.
"""

import gc
import os
import queue
import signal
import stat
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.pipeline.engine.decoding import Decoded, decode_batch

_DESCRIPTORS = Path("/proc/self/fd")


def can_fork() -> bool:
    return sys.platform == "linux" and _DESCRIPTORS.is_dir()


class ForkedReaders:
    def __init__(self, source: FrameSource, count: int, patience_seconds_per_clip: float) -> None:
        self._patience_seconds_per_clip = patience_seconds_per_clip
        self._idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        self._pids: list[int] = []
        for _ in range(count):
            ours, theirs = Pipe()
            try:
                with warnings.catch_warnings(action="ignore"):  # of locks that other threads hold: `read` times out
                    pid = os.fork()
            except OSError:
                self.close()
                raise
            if not pid:
                _serve(source, theirs)
            theirs.close()
            self._pids.append(pid)
            self._idle.put(ours)

    def read(self, clips: Sequence[Clip]) -> Decoded | None:
        """From any thread. None if the reader died or hung, and then none of them is of any more use."""
        reader = self._idle.get()
        try:
            with suppress(EOFError, OSError):
                reader.send(clips)
                if reader.poll(self._patience_seconds_per_clip * len(clips)):
                    return reader.recv()
            reader.close()  # its late answer must not pass for another batch's
            return None
        finally:
            self._idle.put(reader)

    def close(self) -> None:
        while self._pids:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid := self._pids.pop(), signal.SIGKILL)
                os.waitpid(pid, 0)


def _serve(source: FrameSource, driver: Connection) -> NoReturn:
    """Until the driver's end closes, as it does if the driver is killed."""
    try:
        gc.freeze()  # the original's garbage may own a folder, or a GPU's memory
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        torch.set_num_threads(1)
        for number in {int(link.name) for link in _DESCRIPTORS.iterdir()} - {0, 1, 2, driver.fileno()}:
            if os.path.lexists(f"{_DESCRIPTORS}/{number}"):  # all but that of the listing
                _unshare(number)
        while True:
            driver.send(decode_batch(driver.recv(), source))
    finally:
        os._exit(0)


def _unshare(number: int) -> None:
    """A file is opened again at the same position. A socket or a pipe is cut off, so that its use fails."""
    import fcntl

    mode, flags = os.fstat(number).st_mode, fcntl.fcntl(number, fcntl.F_GETFL)
    if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode):
        own = os.open(os.devnull, os.O_PATH)
    elif stat.S_ISREG(mode) and flags & os.O_ACCMODE != os.O_WRONLY:
        own = os.open(f"{_DESCRIPTORS}/{number}", flags & (os.O_ACCMODE | os.O_APPEND))
        os.lseek(own, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
    else:
        return
    os.dup2(own, number, os.get_inheritable(number))
    os.close(own)
