"""The clips that `--mask-clips` names: by their ids, in a file, or as those that another run has explained."""

import difflib
from collections.abc import Collection, Sequence

from wherewhen_audit.datasets.annotations.text_files import bare_name, read_lines, read_table, unescaped
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files
from wherewhen_audit.storage.ledger import clips_done
from wherewhen_audit.storage.run_folder import RunFolder
from wherewhen_audit.text import counted

_MOST_PATH_CHARACTERS = 255


def read_mask_clips(given: str | Sequence[str], known: Collection[str], folder: RunFolder) -> frozenset[str]:
    """Text is taken for ids before it is taken for a path, since many ids are paths."""
    if not isinstance(given, str):
        return _known([("mask_clips:", clip_id) for clip_id in given], known, "mask_clips")
    ids = [given] if given in known else [one.strip() for one in given.split(",")]
    could_be_path = all(len(name) <= _MOST_PATH_CHARACTERS for name in given.split("/"))
    if could_be_path and not all(clip_id in known for clip_id in ids):
        if files.is_file(location := files.absolute(given)):
            return _known(_listed_in(location), known, given)
        if files.is_folder(location):
            return _explained_by(folder.at(location), known)
    return _known([("--mask-clips is no file or run, and", clip_id) for clip_id in ids], known, "--mask-clips")


def _listed_in(location: str) -> list[tuple[str, str]]:
    if files.suffix_of(location) == ".txt":
        return [(f"{place}:", line) for place, line in read_lines(location)]
    table = read_table(location, one_of=["clip_id"])
    column = next(name for name in table.columns if bare_name(name) == "clipid")
    return [(f"{place}:", unescaped(row[column])) for place, row in table.rows if row[column]]


def _explained_by(other: RunFolder, known: Collection[str]) -> frozenset[str]:
    explained = frozenset(clips_done(other, other.read_record(), "explain"))
    if not (shared := explained.intersection(known)):
        raise AuditError(
            f"--mask-clips {other.location} has masks for {counted(len(explained), 'clip')}, and for none of this "
            "dataset's. Give a run of the same clips."
        )
    return shared


def _known(listed: list[tuple[str, str]], known: Collection[str], origin: str) -> frozenset[str]:
    if not listed:
        raise AuditError(f"{origin} names no clip. For a run with no masks, give --masks-per-class 0.")
    spelled = {files.composed(clip_id): clip_id for clip_id in known}
    for place, clip_id in listed:
        if files.composed(clip_id) not in spelled:
            example = (difflib.get_close_matches(clip_id, list(spelled)[:5000], n=1) or [min(known)])[0]
            raise AuditError(
                f"{place} {clip_id!r} is not among the clips to audit. Give ids such as {example!r}, as the view "
                "clips has them."
            )
    return frozenset(spelled[files.composed(clip_id)] for _, clip_id in listed)
