"""Values and errors as words for a message."""

from collections.abc import Iterable
from datetime import timedelta


def printable(text: str) -> str:
    """Spells out control characters, which would move the cursor or change colours."""
    return "".join(c if c.isprintable() or c in "\u00a0\u200c\u200d\u3000" else repr(c)[1:-1] for c in text)


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.{int(seconds < 570)}f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"


def first_few(items: Iterable[str]) -> str:
    listed = list(items)
    return ", ".join(listed[:3] + ["..."] * (len(listed) > 3))


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}"


def changed(what: str, then: object, now: object) -> list[str]:
    """Empty if it has not."""
    return [] if then == now else [f"{what} was {then!r} and is now {now!r}"]
