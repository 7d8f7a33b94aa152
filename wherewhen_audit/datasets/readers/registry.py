"""Datasets by name."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from importlib import metadata
from pathlib import Path

from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.datasets.readers.egtea import read_egtea
from wherewhen_audit.datasets.readers.epic import EPIC_55, EPIC_100, read_epic
from wherewhen_audit.datasets.readers.file_list import read_file_list
from wherewhen_audit.datasets.readers.folder import read_folder
from wherewhen_audit.datasets.readers.hmdb51 import read_hmdb51
from wherewhen_audit.datasets.readers.kinetics import read_kinetics
from wherewhen_audit.datasets.readers.manifest import manifest_splits, manifest_text, read_manifest
from wherewhen_audit.datasets.readers.splits import EVERY_SPLIT
from wherewhen_audit.datasets.readers.ssv2 import read_ssv2
from wherewhen_audit.datasets.readers.ucf101 import read_ucf101
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files
from wherewhen_audit.text import describe

Reader = Callable[[str | None, str | None, str | None], ClipSet]  # of the root, the annotations and the split

_PLUGINS = "wherewhen_audit.readers"  # entry points: each takes the same, and returns a manifest as a DataFrame

READERS: dict[str, Reader] = {
    "folder": read_folder,
    "manifest": read_manifest,
    "filelist": read_file_list,
    "epic": read_epic,
    "epic55": partial(read_epic, edition=EPIC_55),
    "epic100": partial(read_epic, edition=EPIC_100),
    "egtea": read_egtea,
    "ssv2": read_ssv2,
    "kinetics": read_kinetics,
    "ucf101": read_ucf101,
    "hmdb51": read_hmdb51,
}


def read_dataset(
    name: str,
    root: str | os.PathLike[str] | None = None,
    annotations: str | os.PathLike[str] | None = None,
    split: str | None = None,
) -> ClipSet:
    """Every annotated clip, present or not. Raises AuditError if none is present."""
    readers = _added_readers() | READERS
    reader = readers.get(name.lower())
    if reader is None:
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name.lower(), readers, n=1))
        raise AuditError(f"There is no dataset named {name!r}.{hint} The datasets are {', '.join(readers)}.")
    try:
        return reader(
            files.absolute(root) if root else None, files.absolute(annotations) if annotations else None, split
        )
    except OSError as error:
        raise AuditError(f"The dataset cannot be read: {error}") from error


def is_dataset_name(name: str) -> bool:
    return name.lower() in _added_readers() | READERS


def _added_readers() -> dict[str, Reader]:
    return {point.name.lower(): partial(_read_added, point) for point in metadata.entry_points(group=_PLUGINS)}


def _read_added(point: metadata.EntryPoint, root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    try:
        text = manifest_text(point.load()(root, annotations, None if split == EVERY_SPLIT else split))
    except AuditError:
        raise
    except Exception as error:  # the reader is not our code
        raise AuditError(f"The reader {point.name} ({point.value}) failed: {describe(error)}") from error
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{point.name}.csv")
        path.write_text(text, encoding="utf-8")
        has_several = len(manifest_splits(root, str(path))) > 1  # or else the reader has chosen already
        dataset = read_manifest(root or files.absolute("."), str(path), split if has_several else split and EVERY_SPLIT)
    return dataset if has_several or split == EVERY_SPLIT else replace(dataset, split=split)
