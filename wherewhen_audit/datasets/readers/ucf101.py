"""UCF101 (Soomro, Zamir and Shah, 2012)."""

import re

from wherewhen_audit.datasets.annotations.class_names import read_class_list
from wherewhen_audit.datasets.annotations.text_files import read_lines
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import assemble
from wherewhen_audit.datasets.readers.download_tree import DownloadTree
from wherewhen_audit.datasets.readers.groups import source_group_of
from wherewhen_audit.datasets.readers.splits import numbered_split
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_TITLE = "UCF101"
_HOW_TO_GET = (
    "Get UCF101.rar and the recognition splits from https://www.crcv.ucf.edu/data/UCF101.php, "
    "and unpack them as ROOT/UCF-101/ and ROOT/ucfTrainTestlist/."
)


def read_ucf101(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    tree = DownloadTree(_TITLE, root, annotations, _HOW_TO_GET)
    part, number = numbered_split(split, tree.given_file, _TITLE)
    source = tree.given_file or tree.require(f"{part}list0{number}.txt")
    names = read_class_list(tree.require("classInd.txt"))
    name_by_folder = {name.lower(): name for name in names}
    media = tree.media(re.compile(r"v_.+_g\d+_c\d+").fullmatch)
    clips = []
    for place, line in read_lines(source):
        clip_id = line.split()[0].replace("\\", "/")
        label = name_by_folder.get(clip_id.partition("/")[0].lower())
        if label is None:
            raise AuditError(f"{place}: {clip_id!r} should be <class>/<video>, with a class from classInd.txt.")
        path = media.get(files.stem_of(clip_id), f"{tree.root}/UCF-101/{clip_id}")
        clips.append(Clip(clip_id, path, source_group_of(clip_id), {"action": label}))
    absent = tree.absent_clip_ids(clips, media, source)
    return assemble(
        "ucf101", tree.root, clips, {"action": names}, source=source, split=f"{part}{number}", absent_clip_ids=absent
    )
