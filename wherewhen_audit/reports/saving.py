"""Writing a report or a figure where the user asked."""

import uuid
from pathlib import Path

from wherewhen_audit.errors import AuditError


def save(path: Path, content: bytes) -> None:
    """A failure leaves an earlier file at `path` as it was."""
    draft = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}. Give --out another place.") from error
