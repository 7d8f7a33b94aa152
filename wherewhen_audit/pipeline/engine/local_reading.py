"""Reading clips without Ray: in this process, and in forked copies of it once the model is kept waiting."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress

import numpy as np

from wherewhen_audit.allocation import allocated_cores
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import FrameSource
from wherewhen_audit.pipeline.engine.decoding import NOTHING_DECODED, Decoded, decode_batch
from wherewhen_audit.pipeline.engine.forked_readers import ForkedReaders, can_fork
from wherewhen_audit.pipeline.engine.work import Failure
from wherewhen_audit.storage.files import is_remote

Reading = Future[Decoded | None] | None  # None for clips that are read only when their turn comes

LEAST_WAIT_SECONDS = 1.0
_MOST_READERS, _COMPARED_CLIPS = 16, 2
_LEAST_WAIT_SHARE = 0.15
_QUICK_CLIP_SECONDS = 0.005  # such a clip takes as long to send as to read
_LEAST_PATIENCE_SECONDS, _PATIENCE_READINGS = 5.0, 20  # for each clip


class LocalReading:
    def __init__(self, source: FrameSource, asked_readers: int | None, note: Callable[[str], None]) -> None:
        self._source, self._note, self._are_asked_for = source, note, asked_readers is not None
        self.readers = min(allocated_cores(), _MOST_READERS) if asked_readers is None else asked_readers
        self._forked: ForkedReaders | None = None
        self._may_fork, self._is_slow, self._is_proven = bool(self.readers) and can_fork(), False, False
        self._one_at_a_time = threading.Lock()
        self._began: float | None = None
        self._own_seconds, self._own_clips, self._waited_seconds = 0.0, 0, 0.0

    @property
    def batches_ahead(self) -> int:
        return self.readers if self._forked else int(bool(self.readers) and self._source.reads_in_any_thread)

    def start(self, clips: Sequence[Clip], threads: Executor) -> Reading:
        if not clips:
            return None
        self._may_fork &= not any(is_remote(clip.path) for clip in clips)  # S3's client does not survive a fork
        if self._is_slow and self._may_fork and not self._forked:
            self._fork(clips[:_COMPARED_CLIPS])
        if self._forked and self._may_fork:
            return threads.submit(self._forked.read, clips)
        return threads.submit(self._read, clips) if self.readers and self._source.reads_in_any_thread else None

    def finish(self, clips: Sequence[Clip], reading: Reading) -> Decoded:
        """What a copy fails on is read again here, so that only this process can blame a clip."""
        ahead = reading.result() if reading else None
        if ahead and not (self._is_slow and _failures(ahead)):
            return ahead
        if reading and ahead is None and self._forked:
            self._give_up()  # first, so that none of them disturbs this reading
        decoded = self._read(clips)
        self.count_wait(decoded[1].seconds)
        if ahead and self._forked and _failures(ahead) - _failures(decoded):
            self._give_up()
        return decoded

    def count_wait(self, seconds: float) -> None:
        """That the model has spent waiting for clips to be read."""
        self._waited_seconds += seconds
        if self._began and self._own_seconds > _QUICK_CLIP_SECONDS * self._own_clips:
            least_seconds = max(LEAST_WAIT_SECONDS, _LEAST_WAIT_SHARE * (time.perf_counter() - self._began))
            self._is_slow |= self._waited_seconds > least_seconds

    def close(self) -> None:
        """Ends the copies. Later clips get new ones."""
        if forked := self._forked:
            self._forked = None
            forked.close()

    def _fork(self, clips: Sequence[Clip]) -> None:
        """Before the copies read a Dataset, one of them alone must give for these clips what this process gives."""
        is_ours = self._source.reads_in_any_thread
        patience_seconds = _LEAST_PATIENCE_SECONDS + _PATIENCE_READINGS * self._own_seconds / self._own_clips
        with self._one_at_a_time, suppress(OSError):  # no memory for a copy
            self._forked = ForkedReaders(
                self._source, self.readers, patience_seconds, may_write=is_ours or self._are_asked_for
            )
        self._may_fork = self._forked is not None
        if self._forked and not (is_ours or self._is_proven):
            theirs = self._forked.read(clips)
            self._is_proven = theirs is not None and all(map(_is_same, theirs[0], self._read(clips)[0]))
            if not self._is_proven:
                self._give_up()

    def _give_up(self) -> None:
        self._may_fork = False
        self.close()
        advice = " If your Dataset writes files or runs programs, and works in a DataLoader's workers, give readers=N."
        is_guarded = not (self._source.reads_in_any_thread or self._are_asked_for)
        self._note(
            f"The clips cannot be read in other processes, so they are read here, one at a time.{advice * is_guarded}"
        )

    def _read(self, clips: Sequence[Clip]) -> Decoded:
        if not clips:
            return [], NOTHING_DECODED
        with self._one_at_a_time:
            self._began = self._began or time.perf_counter()
            decoded = decode_batch(clips, self._source)
            self._own_clips += len(clips)
            self._own_seconds += decoded[1].seconds
        return decoded


def _failures(decoded: Decoded) -> set[int]:
    return {place for place, outcome in enumerate(decoded[1].outcomes) if isinstance(outcome, Failure)}


def _is_same(theirs: np.ndarray | None, ours: np.ndarray | None) -> bool:
    if theirs is None or ours is None:
        return theirs is ours
    return theirs.shape == ours.shape and np.allclose(theirs, ours, atol=1e-4)  # one thread may round otherwise
