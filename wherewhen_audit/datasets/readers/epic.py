"""EPIC-KITCHENS-55 and -100 (Damen et al., 2018 and 2022)."""

import os
import re
from dataclasses import dataclass

from wherewhen_audit.datasets.annotations.class_names import class_name, read_class_list
from wherewhen_audit.datasets.annotations.text_files import read_table, read_text, whole_number
from wherewhen_audit.datasets.annotations.times import parse_seconds
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import NoAnnotationsError, assemble
from wherewhen_audit.datasets.readers.download_tree import DownloadTree
from wherewhen_audit.datasets.readers.splits import named_split
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files
from wherewhen_audit.storage.downloads import fetch

ROOT_VARIABLE = "EPIC_KITCHENS_ROOT"
ANNOTATIONS_URL = "https://raw.githubusercontent.com/epic-kitchens"
_HOW_TO_GET = (
    "Download its videos or RGB frames with https://github.com/epic-kitchens/epic-kitchens-download-scripts, which "
    f"leaves EPIC-KITCHENS/P01/videos/P01_11.MP4 and so on. Keep that folder here, or give it as --root or "
    f"{ROOT_VARIABLE}. A few videos are enough to start."
)
_VIDEO_ID = re.compile(r"P\d+_\d+")
_METADATA_BY_COLUMN = {
    "participant_id": "participant",
    "video_id": "video",
    "narration": "narration",
    "verb": "narrated_verb",
    "noun": "narrated_noun",
}


@dataclass(frozen=True)
class Edition:
    name: str
    repository: str
    id_column: str
    split_files: dict[str, str]  # the first is the default
    class_files: dict[str, str]  # by head


EPIC_55 = Edition(
    "epic55",
    "epic-kitchens-55-annotations",
    "uid",
    {
        "train": "EPIC_train_action_labels.csv",
        "test_s1": "EPIC_test_s1_timestamps.csv",
        "test_s2": "EPIC_test_s2_timestamps.csv",
    },
    {"verb": "EPIC_verb_classes.csv", "noun": "EPIC_noun_classes.csv"},
)
EPIC_100 = Edition(
    "epic100",
    "epic-kitchens-100-annotations",
    "narration_id",
    {"validation": "EPIC_100_validation.csv", "train": "EPIC_100_train.csv", "test": "EPIC_100_test_timestamps.csv"},
    {"verb": "EPIC_100_verb_classes.csv", "noun": "EPIC_100_noun_classes.csv"},
)


def read_epic(root: str | None, annotations: str | None, split: str | None, edition: Edition | None = None) -> ClipSet:
    origin = f"The variable {ROOT_VARIABLE} names that folder. " if not root and os.environ.get(ROOT_VARIABLE) else ""
    root = root or files.absolute(os.environ.get(ROOT_VARIABLE) or "EPIC-KITCHENS")
    tree = DownloadTree("EPIC-KITCHENS", root, annotations, origin + _HOW_TO_GET)
    # The published models were trained on the released frames, which also decode far faster than the videos.
    media = tree.media(_VIDEO_ID.fullmatch, prefer_frames=True)
    edition = edition or _edition_present(tree)
    split = named_split(split, tree.given_file, list(edition.split_files), edition.name)
    source = tree.given_file or _find_or_fetch(tree, edition, edition.split_files[split or ""])
    names = {head: read_class_list(_find_or_fetch(tree, edition, name)) for head, name in edition.class_files.items()}
    table = read_table(source, [edition.id_column, "video_id", "start_timestamp", "stop_timestamp"])
    clips = [_clip(row, place, edition, names, media, root) for place, row in table.rows]
    return assemble(
        edition.name,
        root,
        clips,
        names,
        source=source,
        split=split,
        absent_clip_ids=tree.absent_clip_ids(clips, media, source),
        default_model=f"{edition.name}-tsm",
    )


def _edition_present(tree: DownloadTree) -> Edition:
    """With both or neither, EPIC-100: the only labelled split of EPIC-55 is the one that its models trained on."""
    if tree.given_file:
        return EPIC_100 if EPIC_100.id_column in read_text(tree.given_file)[:4096].lower() else EPIC_55
    for place in tree.annotation_places():
        for edition in (EPIC_100, EPIC_55):
            if any(name.lower() in place for name in edition.split_files.values()):
                return edition
    return EPIC_100


def _find_or_fetch(tree: DownloadTree, edition: Edition, name: str) -> str:
    try:
        return tree.find(name) or fetch(f"{ANNOTATIONS_URL}/{edition.repository}/master/{name}").as_posix()
    except AuditError as error:
        raise NoAnnotationsError(
            f"{error}\nOr put all the files of https://github.com/epic-kitchens/{edition.repository} "
            f"in {tree.root}/annotations"
        ) from error


def _clip(
    row: dict[str, str], place: str, edition: Edition, names: dict[str, list[str]], media: dict[str, str], root: str
) -> Clip:
    video = row["video_id"]
    participant, _, number = video.partition("_")
    first, last = (whole_number(row[key], place) if row.get(key) else None for key in ("start_frame", "stop_frame"))
    return Clip(
        clip_id=row[edition.id_column],
        path=media.get(video, f"{root}/{participant}/videos/{video}.MP4"),
        source_group=video,
        labels={
            head: class_name(names[head], row[f"{head}_class"], place) for head in names if row.get(f"{head}_class")
        },
        start_seconds=parse_seconds(row["start_timestamp"], place),
        stop_seconds=parse_seconds(row["stop_timestamp"], place),
        # These count the released pictures, which start at 1 and were resampled whatever the video's own rate.
        first_frame=None if first is None else max(1, first),
        last_frame=last,
        frames_per_second=50.0 if len(number) == 3 else 60.0,
        metadata={key: row[column] for column, key in _METADATA_BY_COLUMN.items() if column in row},
    )
