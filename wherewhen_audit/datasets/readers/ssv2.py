"""Something-Something V2 (Goyal et al., 2017)."""

from typing import Any

from wherewhen_audit.datasets.annotations.class_names import read_class_list
from wherewhen_audit.datasets.annotations.text_files import read_json, read_lines
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.limits import check_clip_count
from wherewhen_audit.datasets.readers.assembly import assemble
from wherewhen_audit.datasets.readers.download_tree import DownloadTree
from wherewhen_audit.datasets.readers.splits import named_split
from wherewhen_audit.errors import AuditError

_TITLE = "Something-Something V2"
_HOW_TO_GET = (
    "Get its videos and labels from https://www.qualcomm.com/developer/software/something-something-v-2-dataset, "
    "and unpack them as ROOT/20bn-something-something-v2/ and ROOT/labels/."
)
_OLD_PREFIX = "something-something-v2-"


def read_ssv2(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    tree = DownloadTree(_TITLE, root, annotations, _HOW_TO_GET)
    split = named_split(split, tree.given_file, ["validation", "train", "test"], _TITLE)
    source = tree.given_file or tree.require(f"{_OLD_PREFIX}{split}.json", f"{split}.json")
    names = read_class_list(tree.require(f"{_OLD_PREFIX}labels.json", "labels.json"))
    entries = read_json(source)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) and "id" in entry for entry in entries):
        raise AuditError(f"{source} is not a split of {_TITLE}, which is a list of objects that each have an `id`.")
    check_clip_count(len(entries), source)
    answers_file = tree.find("test-answers.csv") if split == "test" else None
    answers = dict(line.partition(";")[::2] for _, line in read_lines(answers_file)) if answers_file else {}
    media = tree.media(str.isdecimal)
    clips = [_clip(entry, answers, media, tree.root) for entry in entries]
    if unknown := sorted({name for clip in clips for name in clip.labels.values()} - set(names)):
        raise AuditError(f"{source} has the class {unknown[0]!r}, which the labels file lacks. Use the V2 labels file.")
    return assemble(
        "ssv2",
        tree.root,
        clips,
        {"action": names},
        source=source,
        split=split,
        absent_clip_ids=tree.absent_clip_ids(clips, media, source),
        default_model="ssv2-tsm",
    )


def _clip(entry: dict[str, Any], answers: dict[str, str], media: dict[str, str], root: str) -> Clip:
    clip_id = str(entry["id"])
    template = str(entry.get("template") or answers.get(clip_id, ""))
    metadata = {"caption": entry.get("label"), "placeholders": ", ".join(map(str, entry.get("placeholders") or []))}
    return Clip(
        clip_id,
        media.get(clip_id, f"{root}/20bn-something-something-v2/{clip_id}.webm"),
        source_group=clip_id,
        labels={"action": template.replace("[", "").replace("]", "")} if template else {},
        metadata={key: str(value) for key, value in metadata.items() if value},
    )
