"""Writing a local file so that it appears whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wherewhen_audit.errors import AuditError

UNFINISHED_SUFFIX = ".unfinished"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which then becomes `path`. After an error, an earlier file there is as it was."""
    _require_lasting(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.parent / f".{uuid.uuid4().hex}{UNFINISHED_SUFFIX}"  # its own name, so that writers may overlap
    try:
        yield draft
        _sync(draft, os.O_RDWR)  # Windows syncs only what is open for writing
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        _sync(path.parent, os.O_RDONLY)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def save_output(path: Path, content: bytes) -> None:
    """For a file whose place the user chose."""
    try:
        write_whole(path, content)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def _require_lasting(path: Path) -> None:
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and "runtime_resources" in path.resolve().parts:
        raise AuditError(
            f"{path.resolve().parent} is in a Ray job's working folder, which Ray deletes. Give --out an absolute "
            "path on a disk that lasts, or s3://BUCKET/PREFIX."
        )


def _sync(path: Path, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
