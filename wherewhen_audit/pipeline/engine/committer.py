"""Commits finished rows in the background, so that a slow disk does not keep the workers waiting."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from wherewhen_audit.pipeline.engine.work import item_outcomes
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.storage.run_folder import RunFolder

_WAITING_BYTES = 64 * 2**20


class Committer:
    """A batch is written at once. Those that finish during a write share the next one."""

    def __init__(self, folder: RunFolder, step: str, verify_claim: Callable[[], None], progress: Progress) -> None:
        self.seconds = 0.0
        self._folder, self._stage, self._verify_claim, self._progress = folder, step, verify_claim, progress
        self._number = folder.next_commit_number(step)
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[pa.RecordBatch] = []
        self._writing: Future[pa.Table] | None = None

    def __enter__(self) -> "Committer":
        return self

    def __exit__(self, *_: object) -> None:
        """Also after an error or a signal: what is finished is kept."""
        with self._thread:
            self.flush()

    def flush(self) -> None:
        while self._writing or self._waiting:
            self.advance(block=True)

    def add(self, rows: pa.RecordBatch) -> None:
        self._waiting.append(rows)
        self.advance(block=sum(rows.nbytes for rows in self._waiting) > _WAITING_BYTES)

    def add_unseen(self, rows: pa.RecordBatch) -> None:
        """Rows that took no work, and so are no progress."""
        self.flush()
        self._write(pa.Table.from_batches([rows]))

    def advance(self, *, block: bool = False) -> None:
        if self._writing and (block or self._writing.done()):
            writing, self._writing = self._writing, None
            outcomes = item_outcomes(writing.result())
            self._progress.advance(len(outcomes), sum(one["error"] is not None for one in outcomes))
        if self._waiting and not self._writing:
            table, self._waiting = pa.Table.from_batches(self._waiting), []
            self._writing = self._thread.submit(self._write, table)

    def _write(self, table: pa.Table) -> pa.Table:
        started = time.perf_counter()
        self._verify_claim()
        number, self._number = self._number, self._number + 1
        self._folder.write_part(self._stage, table, number, number)
        self.seconds += time.perf_counter() - started
        return table
