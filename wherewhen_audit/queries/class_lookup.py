"""Classes as users name them: `CLASS` or `HEAD:CLASS`."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from wherewhen_audit.errors import AuditError

ClassKey = tuple[str, str]  # head and class name


def class_keys(class_names: Mapping[str, list[str]]) -> list[ClassKey]:
    return [(head, name) for head, in_head in class_names.items() for name in in_head]


def classes_called(text: str, among: Collection[ClassKey]) -> list[ClassKey]:
    """Letter case matters only between two classes."""
    exact = [(head, name) for head, name in among if text in (name, f"{head}:{name}")]
    folded = text.strip().casefold()
    return exact or [(head, name) for head, name in among if folded in (name.casefold(), f"{head}:{name}".casefold())]


def find_classes(texts: Iterable[str], among: Collection[ClassKey], purpose: str, lack: str) -> list[ClassKey]:
    classes: set[ClassKey] = set()
    for text in texts:
        if not (found := classes_called(text, among)):
            raise unknown_class(text, among, purpose, lack)
        classes.update(found)
    return sorted(classes)


def unknown_class(text: str, among: Collection[ClassKey], purpose: str, lack: str) -> AuditError:
    near = get_close_matches(text, [name for _, name in among], n=1)
    hint = f"Did you mean {near[0]!r}?" if near else "The view class_verdicts lists the names."
    return AuditError(f"{purpose} {text!r}: {lack}. {hint}")
