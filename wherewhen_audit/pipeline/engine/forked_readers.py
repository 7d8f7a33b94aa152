"""Copies of this process that read clips, as a DataLoader's workers do."""

import gc
import os
import queue
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.pipeline.engine.decoding import Decoded, decode_batch
from wherewhen_audit.pipeline.engine.isolation import DESCRIPTORS, Isolation


def can_fork() -> bool:
    return sys.platform == "linux" and DESCRIPTORS.is_dir()


class ForkedReaders:
    def __init__(self, source: FrameSource, count: int, patience_seconds_per_clip: float, *, may_write: bool) -> None:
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
                _serve(source, theirs, may_write)
            with suppress(OSError):  # it has ended
                os.setpgid(pid, pid)  # so that the programs that it starts end with it
            theirs.close()
            self._pids.append(pid)
            self._idle.put(ours)

    def read(self, clips: Sequence[Clip]) -> Decoded | None:
        """From any thread. None if the reader died, hung or broke its isolation: then none is of any more use."""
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
            with suppress(ProcessLookupError):
                os.killpg(pid := self._pids.pop(), signal.SIGKILL)
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _serve(source: FrameSource, driver: Connection, may_write: bool) -> NoReturn:
    """Until the driver's end closes, as it does if the driver is killed."""
    try:
        os.setpgid(0, 0)  # whichever of the two comes first
        gc.freeze()  # the original's garbage may own a folder, or a GPU's memory
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        torch.set_num_threads(1)
        isolation = Isolation(driver.fileno(), may_write=may_write)
        while True:
            driver.send(isolation.kept_during(partial(decode_batch, driver.recv(), source)))
    finally:
        os._exit(0)
