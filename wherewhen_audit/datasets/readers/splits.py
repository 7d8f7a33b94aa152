"""The names that users give to a published dataset's splits."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache

from wherewhen_audit.datasets.clips import TRAINING_SPLIT, Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files
from wherewhen_audit.text import first_few

SPLIT_NAMES = (TRAINING_SPLIT, "test", "eval", "val", "dev")
EVERY_SPLIT = "all"
_NUMBERED = re.compile(r"(train|test)?(?:list|[_ -]?split)?[_ -]?0?([123])?")


def held_out_split(splits: Sequence[str], is_labelled: Callable[[str], bool], source: str) -> str:
    """Of a user's own splits, the one to audit: test before val, and one with labels before one without."""
    others = [name for name in splits if not standard_split(name).startswith(TRAINING_SPLIT)]
    usual = [name for standard in SPLIT_NAMES for name in others if standard_split(name) == standard]
    # Beside a training split, a single other is held out whatever its name. A row with no split may be either.
    candidates = usual or others * (len(others) == 1 < len(splits))
    if not candidates or "" in splits:
        listed = first_few(name or "(empty)" for name in splits)
        raise AuditError(
            f"{source} holds splits ({listed}), and nothing says which clips the model has not trained on. Name "
            f"them with --split {next(filter(None, [*candidates, *others, *splits]))}."
        )
    return next(filter(is_labelled, candidates), candidates[0])


def of_split_in_paths(clips: list[Clip], split: str | None, source: str, *, must_choose: bool = False) -> list[Clip]:
    """Clips that lie in both train/ and test/ folders may be pooled by mistake, or have been dealt anew."""

    @cache
    def split_of(folder: str) -> str:
        return next((name for name in map(standard_split, reversed(folder.split("/"))) if name in SPLIT_NAMES), "")

    own = [split_of(files.parent_of(clip.path)) for clip in clips]
    held_out = [name for name in SPLIT_NAMES[1:] if name in own]
    if not (must_choose or (held_out and TRAINING_SPLIT in own)):
        return clips
    if split == EVERY_SPLIT:
        return [replace(clip, metadata=clip.metadata | {"split": name}) for clip, name in zip(clips, own, strict=True)]
    if split is None or standard_split(split) not in own:
        other = next(iter(held_out), "test")
        raise AuditError(
            f"{source} has clips in both {TRAINING_SPLIT}/ and {other}/ folders. Audit the held-out ones with "
            f"--split {other}, or give --split {EVERY_SPLIT} if the model has trained on none of them."
        )
    return [clip for clip, name in zip(clips, own, strict=True) if name == standard_split(split)]


def are_splits(values: Collection[str]) -> bool:
    """Whether a column with these values tells training clips from others, whatever it is called."""
    stems = {standard_split(value.rstrip("0123456789_- ")) for value in values if value}
    return TRAINING_SPLIT in stems and len(stems) > 1 and stems <= {*SPLIT_NAMES}


def chosen_split_note(split: str, splits: Sequence[str]) -> str:
    return f"Of the splits {first_few(splits)}, the held-out {split} is audited. For another, give --split."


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
    return match[1] if match else files.composed(name.lower())
