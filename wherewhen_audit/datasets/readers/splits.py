"""The names that users give to a published dataset's splits."""

import re

from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_NUMBERED = re.compile(r"(train|test)?(?:list|[_ -]?split)?[_ -]?0?([123])?")


def named_split(split: str | None, given_file: str | None, known: list[str], title: str) -> str | None:
    """One of `known`, whose first is the default. None for a user's own file whose name does not tell."""
    if split is None and given_file is not None:
        words = "_".join(standard_split(word) for word in re.split(r"[\W_]+", files.stem_of(given_file)))
        return next((name for name in known if f"_{standard_split(name)}_" in f"_{words}_"), None)
    for name in known:
        if split is None or standard_split(split) in (standard_split(name), name.removeprefix("test_")):
            return name
    raise AuditError(f"{title} has no split named {split!r}. Its splits are {', '.join(known)}.")


def numbered_split(split: str | None, given_file: str | None, title: str) -> tuple[str, int]:
    """`train` or `test`, and a number from 1 to 3. The default is test 1."""
    if split is None and given_file is not None:
        match = _NUMBERED.fullmatch(files.stem_of(given_file).lower()) or _NUMBERED.fullmatch("")
    else:
        match = _NUMBERED.fullmatch((split or "").lower())
    if match is None:
        raise AuditError(f"{title} has no split named {split!r}. Its splits are test1 to test3 and train1 to train3.")
    return match[1] or "test", int(match[2] or 1)


def standard_split(name: str) -> str:
    """`train`, `val` or `test` for their usual spellings."""
    match = re.fullmatch(r"(train|test|val)(ing|id|idation|idate)?([ _-]?(set|data|split|videos))?", name.lower())
    return match[1] if match else name.lower()
