"""Errors that a user can act on. The command line prints them without a traceback."""

from enum import IntEnum
from typing import Literal

FailureKind = Literal["absent", "unreadable", "crashed", "timed_out", "model_error", "non_finite"]


class ExitCode(IntEnum):
    SHORTCUTS_FOUND = 1
    BAD_INPUT = 2
    RUN_STOPPED = 3
    INTERRUPTED = 130
    TERMINATED = 143


class AuditError(Exception):
    """Names the file, the value and the remedy."""

    exit_code = ExitCode.BAD_INPUT


class RunStoppedError(AuditError):
    """The run cannot go on. What it committed is kept."""

    exit_code = ExitCode.RUN_STOPPED


class ClipError(AuditError):
    """One clip cannot be audited. In a run it becomes a `failed` row."""

    def __init__(self, message: str, kind: FailureKind = "unreadable") -> None:
        super().__init__(message)
        self.kind = kind
