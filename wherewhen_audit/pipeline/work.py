"""The units of work that the driver and its workers exchange."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wherewhen_audit.errors import FailureKind
from wherewhen_audit.schemas.clip import Clip
from wherewhen_audit.schemas.run_record import settings_hash
from wherewhen_audit.schemas.tables import Stage

Row = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """A stage under one choice of settings."""

    stage: Stage
    settings: dict[str, Any]

    @property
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


def failure_row(step: Step, item: Item, failure: Failure) -> Row:
    # A file name or a library's message may hold bytes that are not text.
    message = failure.message.encode(errors="backslashreplace").decode()
    return key_columns(step, item) | {"error_kind": failure.kind, "error": message}


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}"
