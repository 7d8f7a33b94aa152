"""What the driver and a model's host say to each other."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from wherewhen_audit.errors import AuditError, FailureKind, is_out_of_memory
from wherewhen_audit.pipeline.steps.step import Item, Setup
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import describe

Results = Sequence[Row | list[Row]]  # for each item


@dataclass(frozen=True)
class Call:
    """A batch as a host gets it, beside the frames."""

    setup: Setup
    items: list[Item]
    rows: list[Row]  # the columns that are known before the model runs

    @property
    def clip_ids(self) -> list[str]:
        """Of the frames that go with it, in their order."""
        return list(dict.fromkeys(clip.clip_id for item in self.items for clip in item.clips))

    @property
    def can_be_assisted(self) -> bool:
        """Whether it has work for a CPU that may be done away from the model."""
        return (self.setup.uses is None or self.setup.step.is_fed) and not self.runs_users_code

    @property
    def runs_users_code(self) -> bool:
        return any(self.setup.step.runs_users_code(item.task) for item in self.items)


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


@dataclass(frozen=True)
class Fed:
    seconds: float


Assistance = tuple[Any, Fed | Finished | Trouble]  # what `feed` gave, and how it went


class Failure(NamedTuple):
    kind: FailureKind
    message: str


class Answerer:
    """Times a host's work on each call, and turns its rows or its error into an answer."""

    def __init__(self, fitting_batch_size: Callable[[int], int | None] = lambda _: None) -> None:
        self._fitting_batch_size = fitting_batch_size
        self._idle_since: dict[str, float] = {}  # by settings hash: a wait counts between two batches of a step

    def answer(self, call: Call, compute: Callable[[], Results]) -> Finished | Trouble:
        started = time.perf_counter()
        waited_seconds = max(0, started - self._idle_since.get(call.setup.settings_hash, started))
        try:
            results = compute()
        except Exception as error:
            return trouble_of(error)
        seconds = time.perf_counter() - started
        self._idle_since = {call.setup.settings_hash: started + seconds}
        timing = {"model_seconds": seconds / len(results)}
        rows = [
            known | {"part": part} | (timing if part == 0 else {"decode_seconds": 0, "model_seconds": 0}) | row
            for known, result in zip(call.rows, results, strict=True)
            for part, row in enumerate(result if isinstance(result, list) else [result])
        ]
        batch = pa.RecordBatch.from_pylist(rows, call.setup.step.table.schema)
        return Finished(batch.serialize().to_pybytes(), seconds, waited_seconds, self._fitting_batch_size(len(results)))


def key_columns(setup: Setup, item: Item) -> Row:
    return {"clip_id": item.clip.clip_id, "settings_hash": setup.settings_hash, "attempt": item.attempt} | item.keys


def item_outcomes(rows: pa.RecordBatch | pa.Table) -> list[Row]:
    """`error_kind` and `error`, once for each item."""
    if "part" in rows.schema.names:
        rows = rows.filter(pc.equal(rows["part"].fill_null(0), 0))
    return rows.select(["error_kind", "error"]).to_pylist()


def failure_rows(setup: Setup, failures: Iterable[tuple[Item, Failure]]) -> pa.RecordBatch:
    rows = [
        # A file name or a library's message may hold bytes that are not text.
        key_columns(setup, item) | {"error_kind": kind, "error": message.encode(errors="backslashreplace").decode()}
        for item, (kind, message) in failures
    ]
    return pa.RecordBatch.from_pylist(rows, setup.step.table.schema)


def trouble_of(error: Exception) -> Trouble:
    if isinstance(error, AuditError):
        return Trouble("fatal", str(error))
    text = describe(error)
    if is_out_of_memory(error):
        return Trouble("out_of_memory", text)
    return Trouble("broken_device" if "CUDA error" in text or "cuDNN error" in text else "error", text)
