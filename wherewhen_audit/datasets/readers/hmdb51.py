"""HMDB51 (Kuehne et al., 2011)."""

import re

from wherewhen_audit.datasets.annotations.text_files import read_lines
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import assemble
from wherewhen_audit.datasets.readers.download_tree import DownloadTree
from wherewhen_audit.datasets.readers.splits import numbered_split
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_TITLE = "HMDB51"
_HOW_TO_GET = (
    "Get hmdb51_org.rar and test_train_splits.rar from https://serre-lab.clps.brown.edu, and unpack them, with the "
    "archive of each class, as ROOT/<class>/ and ROOT/testTrainMulti_7030_splits/."
)
_FLAG_BY_PART = {"train": "1", "test": "2"}
_TAGS = re.compile(
    r"_(?P<visible_body>[a-z])_(?P<camera_motion>[a-z]{2})_np(?P<people>\d+)_(?P<viewpoint>[a-z]+)_(?P<quality>[a-z]+)_\d+$"
)


def read_hmdb51(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    tree = DownloadTree(_TITLE, root, annotations, _HOW_TO_GET)
    if tree.given_file:
        raise AuditError(f"{_TITLE} has a split file for each class. Give their folder as --annotations.")
    part, number = numbered_split(split, None, _TITLE)
    lists = _lists_by_class(tree, f"_test_split{number}.txt")
    entries = [(label, name) for label, path in lists.items() for name in _flagged(path, _FLAG_BY_PART[part])]
    stems = {files.stem_of(name) for _, name in entries}
    media = tree.media(lambda name: name in stems or _TAGS.search(name))
    clips = [_clip(label, name, media, tree.root) for label, name in entries]
    source = files.parent_of(next(iter(lists.values())))
    absent = tree.absent_clip_ids(clips, media, source)
    return assemble(
        "hmdb51",
        tree.root,
        clips,
        {"action": list(lists)},
        source=source,
        split=f"{part}{number}",
        absent_clip_ids=absent,
    )


def _lists_by_class(tree: DownloadTree, ending: str) -> dict[str, str]:
    for place in tree.annotation_places():
        if lists := {name.removesuffix(ending): path for name, path in place.items() if name.endswith(ending)}:
            return dict(sorted(lists.items()))
    raise tree.missing(f"<class>{ending}")


def _flagged(path: str, wanted_flag: str) -> list[str]:
    names = []
    for place, line in read_lines(path):
        row = re.fullmatch(r"(.+?)\s+(\d)", line)
        if row is None:
            raise AuditError(f"{place}: {line[:100]!r} should be a video's name, then 0, 1 or 2.")
        if row[2] == wanted_flag:
            names.append(row[1])
    return names


def _clip(label: str, name: str, media: dict[str, str], root: str) -> Clip:
    """A name is `<source video>_<class>_<tags>`."""
    stem = files.stem_of(name)
    tags = _TAGS.search(stem)
    return Clip(
        f"{label}/{name}",
        media.get(stem, f"{root}/{label}/{name}"),
        source_group=stem[: tags.start()].removesuffix(f"_{label}") if tags else stem,
        labels={"action": label},
        metadata=tags.groupdict() if tags else {},
    )
