"""Times in annotation files."""

import re

from wherewhen_audit.errors import AuditError

_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?((?:\d{1,9}\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)")


def parse_seconds(text: str, place: str, separator: str = ",") -> float:
    """Seconds, `MM:SS.ss` or `HH:MM:SS.ss`. A comma is a decimal mark, unless it could be a thousands mark."""
    if separator != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise AuditError(f"{place}: the comma in {text!r} is ambiguous. Write the number with a decimal point only.")
    match = _TIME.fullmatch(text.replace(",", "."))
    if match is None:
        raise AuditError(f"{place}: {text!r} is not a time. Write seconds, such as 75.5, or HH:MM:SS.ss.")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return round(3600 * hours + 60 * minutes + seconds, 6)
