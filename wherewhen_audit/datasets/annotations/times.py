"""Times in annotation files."""

import re

from wherewhen_audit.datasets.annotations.text_files import with_decimal_point
from wherewhen_audit.errors import AuditError

_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?((?:\d{1,9}\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)")


def parse_seconds(text: str, place: str, separator: str = ",") -> float:
    """Seconds, `MM:SS.ss` or `HH:MM:SS.ss`."""
    match = _TIME.fullmatch(with_decimal_point(text, place, separator))
    if match is None:
        raise AuditError(f"{place}: {text!r} is not a time. Write seconds, such as 75.5, or HH:MM:SS.ss.")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return round(3600 * hours + 60 * minutes + seconds, 6)
