"""The largest input that is accepted."""

from wherewhen_audit.errors import AuditError, ClipError

MAX_CLIPS = 1_000_000
MAX_ANNOTATION_BYTES = 512 * 2**20
MAX_TABLE_CELLS = 50_000_000
MAX_FRAME_SIDE = 8192


def check_clip_count(count: int, source: str) -> None:
    if count > MAX_CLIPS:
        raise AuditError(f"{source} holds more than the limit of {MAX_CLIPS:,} clips. Audit a sample of them.")


def check_frame_size(width: int, height: int, source: str) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise ClipError(
            f"{source} is {width}x{height}, past the limit of {MAX_FRAME_SIDE} pixels a side. Scale it down first."
        )
