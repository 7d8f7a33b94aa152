"""Errors that a user can act on. The command line prints them without a traceback."""

import os
import re
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import Literal

FailureKind = Literal["absent", "unreachable", "unreadable", "crashed", "timed_out", "model_error", "non_finite"]
PASSING_FAILURES = ("absent", "unreachable")  # the same command tries these again

# A password before the host, or a signed address. As a Path, a URI has only one slash.
_SECRET = re.compile(
    r"\w:/{1,2}[^/:@\s]*:(?!\d+[/?])\S*@|\bhttps?:/{1,2}[^/\s]*@"
    r"|\w:/\S*[?&][\w-]*(secret|token|passw|signature|credential|access_?key|\bsig\b)[\w-]*=",
    re.IGNORECASE,
)


class ExitCode(IntEnum):
    SHORTCUTS_FOUND = 1
    BAD_INPUT = 2
    RUN_STOPPED = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141
    TERMINATED = 143


class AuditError(Exception):
    """Names the file, the value and the remedy."""

    exit_code = ExitCode.BAD_INPUT


class RunStoppedError(AuditError):
    """The run cannot go on. What it committed is kept."""

    exit_code = ExitCode.RUN_STOPPED


_RESUMES = "What was finished is committed. The same command resumes."


class Interrupted(KeyboardInterrupt):
    """Neither this nor the next is an Exception, so a loop that skips what fails still stops."""

    exit_code = ExitCode.INTERRUPTED

    def __str__(self) -> str:
        return f"Stopped by SIGINT. {_RESUMES}"


class Terminated(SystemExit):
    code = exit_code = ExitCode.TERMINATED

    def __str__(self) -> str:
        return f"Stopped by SIGTERM. {_RESUMES}"


class ClipError(AuditError):
    """One clip cannot be audited. In a run it becomes a `failed` row."""

    def __init__(self, message: str, kind: FailureKind = "unreadable") -> None:
        super().__init__(message)
        self.kind = kind


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch reports most of these as a plain RuntimeError. cuDNN finds no engine when none has room to work."""
    signs = ("MemoryError", "out of memory", "allocate memory", "ALLOC_FAILED", "ALLOCATION_FAILED", "find an engine")
    return any(sign in f"{type(error).__name__}: {error}" for sign in signs)


def variables_set(*patterns: str) -> str:
    """To end a message whose cause may lie in the environment. It gives no value, since some are secrets."""
    names = sorted(name for name in os.environ if any(fnmatchcase(name.upper(), one) for one in patterns))
    return f" The cause may be in the environment, which sets {', '.join(names)}." if names else ""


def refuse_secrets(value: object) -> None:
    """Before it can reach a stored run, a log or a message."""
    if isinstance(value, str) and _SECRET.search(value):
        raise AuditError(
            "An address holds a password, key or token, and a run records its addresses. Write a place on S3 as "
            "s3://BUCKET/PREFIX, with its credentials in the AWS_* variables."
        )
