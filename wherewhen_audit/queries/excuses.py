"""What a user accepts as fair evidence for a class: `[HEAD:]CLASS[:KIND][=REASON]`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.class_lookup import ClassKey, class_keys, classes_called, unknown_class
from wherewhen_audit.schemas.run_record import RunRecord


class Excuse(NamedTuple):
    head: str
    class_name: str
    kind: str | None  # None for every kind, and for the verdict on motion
    reason: str | None


def read_excuses(texts: Iterable[str], record: RunRecord) -> list[Excuse]:
    classes, kinds = class_keys(record.model.class_names), {one.shown_as for one in record.cue_kinds}
    return list(dict.fromkeys(excuse for text in texts for excuse in _read(text, classes, kinds)))


def _read(text: str, classes: list[ClassKey], kinds: set[str]) -> list[Excuse]:
    for name, kind, reason in _readings(text):
        if (kind is None or kind in kinds) and (found := _matches(name, classes)):
            return [Excuse(*key, kind, reason) for key in found]
    subject = text.partition("=")[0]
    name, _, kind = subject.rpartition(":")
    if _matches(name, classes):
        raise AuditError(f"Cannot excuse {text!r}: {kind!r} is no kind. Choose from: {', '.join(sorted(kinds))}.")
    if not name and kind.strip().lower() in kinds:
        raise AuditError(f"Cannot excuse {text!r}: it is a kind, and needs a class. For all of them, write '*:{kind}'.")
    name = name if kind.strip().lower() in kinds else subject
    raise unknown_class(name, classes, "Cannot excuse", "the model has no such class")


def _readings(text: str) -> Iterator[tuple[str, str | None, str | None]]:
    """A class's name may hold = and :, so the longest name comes first."""
    for end in [len(text), *(place for place in reversed(range(len(text))) if text[place] == "=")]:
        subject, reason = text[:end], text[end + 1 :].strip() or None
        name, _, kind = subject.rpartition(":")
        yield subject, None, reason
        yield name, kind.strip().lower(), reason


def _matches(name: str, classes: list[ClassKey]) -> list[ClassKey]:
    """`*` stands for every class."""
    return classes_called(name, classes) or [key for key in classes if name.strip() in ("*", f"{key[0]}:*")]
