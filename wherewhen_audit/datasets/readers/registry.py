"""Datasets by name."""

import os
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial

from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.datasets.readers.egtea import read_egtea
from wherewhen_audit.datasets.readers.epic import EPIC_55, EPIC_100, read_epic
from wherewhen_audit.datasets.readers.file_list import read_file_list
from wherewhen_audit.datasets.readers.folder import read_folder
from wherewhen_audit.datasets.readers.hmdb51 import read_hmdb51
from wherewhen_audit.datasets.readers.kinetics import read_kinetics
from wherewhen_audit.datasets.readers.manifest import read_manifest
from wherewhen_audit.datasets.readers.ssv2 import read_ssv2
from wherewhen_audit.datasets.readers.ucf101 import read_ucf101
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

READERS: dict[str, Callable[[str | None, str | None, str | None], ClipSet]] = {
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
    reader = READERS.get(name.lower())
    if reader is None:
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name.lower(), READERS, n=1))
        raise AuditError(f"There is no dataset named {name!r}.{hint} The datasets are {', '.join(READERS)}.")
    try:
        return reader(
            files.absolute(root) if root else None, files.absolute(annotations) if annotations else None, split
        )
    except OSError as error:
        raise AuditError(f"The dataset cannot be read: {error}") from error
