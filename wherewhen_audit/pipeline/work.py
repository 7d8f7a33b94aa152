"""What the driver and a model's host say to each other."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pyarrow as pa

from wherewhen_audit.errors import AuditError, FailureKind
from wherewhen_audit.pipeline.steps.stage import Item, Setup
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import describe

# PyTorch reports most of these as a plain RuntimeError. cuDNN finds no engine when none has room for its workspace.
_OUT_OF_MEMORY = (
    "MemoryError",
    "out of memory",
    "allocate memory",
    "ALLOC_FAILED",
    "ALLOCATION_FAILED",
    "unable to find an engine",
)


@dataclass(frozen=True)
class Call:
    """A batch as a host gets it, beside the frames."""

    setup: Setup
    items: list[Item]
    rows: list[Row]  # the columns that are known before the model runs


@dataclass(frozen=True)
class Finished:
    rows: bytes  # an Arrow batch: the driver passes it on without looking at each value
    model_seconds: float
    waited_seconds: float
    fitting_batch_size: int | None


@dataclass(frozen=True)
class Trouble:
    kind: Literal["fatal", "out_of_memory", "broken_device", "error"]
    message: str


class Failure(NamedTuple):
    kind: FailureKind
    message: str


class Answerer:
    """Times a host's work on each call, and turns its rows or its error into an answer."""

    def __init__(self, fitting_batch_size: Callable[[int], int | None]) -> None:
        self._fitting_batch_size = fitting_batch_size
        self._idle_since: dict[str, float] = {}  # by settings hash

    def answer(self, call: Call, compute: Callable[[], list[Row]]) -> Finished | Trouble:
        started = time.perf_counter()
        waited_seconds = started - self._idle_since.get(call.setup.settings_hash, started)
        try:
            results = compute()
        except Exception as error:
            return _trouble(error)
        seconds = time.perf_counter() - started
        self._idle_since = {call.setup.settings_hash: started + seconds}
        timing = {"model_seconds": seconds / len(results)}
        rows = [known | timing | result for known, result in zip(call.rows, results, strict=True)]
        batch = pa.RecordBatch.from_pylist(rows, call.setup.stage.table.schema)
        return Finished(batch.serialize().to_pybytes(), seconds, waited_seconds, self._fitting_batch_size(len(rows)))


def key_columns(setup: Setup, item: Item) -> Row:
    return {"clip_id": item.clip.clip_id, "settings_hash": setup.settings_hash, "attempt": item.attempt}


def failure_rows(setup: Setup, failures: Iterable[tuple[Item, Failure]]) -> pa.RecordBatch:
    rows = [
        # A file name or a library's message may hold bytes that are not text.
        key_columns(setup, item) | {"error_kind": kind, "error": message.encode(errors="backslashreplace").decode()}
        for item, (kind, message) in failures
    ]
    return pa.RecordBatch.from_pylist(rows, setup.stage.table.schema)


def _trouble(error: Exception) -> Trouble:
    if isinstance(error, AuditError):
        return Trouble("fatal", str(error))
    text = describe(error)
    if any(sign in text for sign in _OUT_OF_MEMORY):
        return Trouble("out_of_memory", text)
    return Trouble("broken_device" if "CUDA error" in text or "cuDNN error" in text else "error", text)
