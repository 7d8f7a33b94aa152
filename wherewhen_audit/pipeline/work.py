"""The units of work that the driver and its workers exchange."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import FailureKind
from wherewhen_audit.schemas.run_record import settings_hash
from wherewhen_audit.schemas.tables import STAGE_SCHEMAS, Stage

Row = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """A stage under one choice of settings."""

    stage: Stage
    settings: dict[str, Any]

    @cached_property
    def settings_hash(self) -> str:
        return settings_hash(self.settings)


@dataclass(slots=True)
class Item:
    """One clip's share of a step."""

    clip: Clip
    attempt: int = 0
    donors: tuple[Clip, ...] = ()  # confirm only
    explain_row: Row | None = None  # confirm only
    strikes: int = 0  # how often a process died or hung while it held this clip
    losses: int = 0  # how often its node, or its decoded frames, were lost


@dataclass(frozen=True)
class Job:
    step: Step
    items: Iterable[Item]
    count: int
    earlier_successes: int = 0


@dataclass(frozen=True)
class Call:
    """A batch as a model worker gets it, beside the frames."""

    step: Step
    rows: list[Row]  # the columns that are known before the model runs
    explain_rows: list[Row] = field(default_factory=list)


class Failure(NamedTuple):
    kind: FailureKind
    message: str


def key_columns(step: Step, item: Item) -> Row:
    return {"clip_id": item.clip.clip_id, "settings_hash": step.settings_hash, "attempt": item.attempt}


def failure_rows(step: Step, failures: Iterable[tuple[Item, Failure]]) -> pa.RecordBatch:
    rows = [
        # A file name or a library's message may hold bytes that are not text.
        key_columns(step, item) | {"error_kind": kind, "error": message.encode(errors="backslashreplace").decode()}
        for item, (kind, message) in failures
    ]
    return pa.RecordBatch.from_pylist(rows, STAGE_SCHEMAS[step.stage])
