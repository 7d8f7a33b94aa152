"""The head that each mask answers to."""

from collections.abc import Iterable


def appearance_head(heads: Iterable[str]) -> str:
    """The head that appearance curves track."""
    return _preferred(list(heads), "noun")


def motion_head(heads: Iterable[str]) -> str:
    """The head that motion curves track."""
    return _preferred(list(heads), "verb")


def _preferred(heads: list[str], first_choice: str) -> str:
    return next((head for head in (first_choice, "action") if head in heads), heads[0])
