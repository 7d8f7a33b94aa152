"""EGTEA Gaze+ (Li, Liu and Rehg, 2018)."""

import re

from wherewhen_audit.datasets.annotations.class_names import class_name, read_class_list
from wherewhen_audit.datasets.annotations.text_files import read_lines
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import assemble
from wherewhen_audit.datasets.readers.download_tree import DownloadTree
from wherewhen_audit.datasets.readers.splits import numbered_split
from wherewhen_audit.errors import AuditError

_TITLE = "EGTEA Gaze+"
_HOW_TO_GET = (
    "Get the trimmed action clips and the action annotations from https://cbs.ic.gatech.edu/fpv/, "
    "and unpack them as ROOT/cropped_clips/ and ROOT/action_annotation/."
)
_HEADS = ("action", "verb", "noun")
_CLIP_NAME = re.compile(r"(?P<recording>(?P<participant>[^-]+)-[^-]+-(?P<recipe>[^-]+))-\d+-\d+.*")


def read_egtea(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    tree = DownloadTree(_TITLE, root, annotations, _HOW_TO_GET)
    part, number = numbered_split(split, tree.given_file, _TITLE)
    source = tree.given_file or tree.require(f"{part}_split{number}.txt")
    names = {head: read_class_list(tree.require(f"{head}_idx.txt")) for head in _HEADS}
    media = tree.media(_CLIP_NAME.fullmatch)
    clips = [_clip(line, place, names, media, tree.root) for place, line in read_lines(source)]
    labelled_parts = {clip.labels["action"]: (clip.labels["verb"], clip.labels["noun"]) for clip in clips}
    return assemble(
        "egtea",
        tree.root,
        clips,
        names,
        source=source,
        split=f"{part}{number}",
        absent_clip_ids=tree.absent_clip_ids(clips, media, source),
        action_parts=_parts_in_names(names) | labelled_parts,
    )


def _clip(line: str, place: str, names: dict[str, list[str]], media: dict[str, str], root: str) -> Clip:
    clip_id, *class_ids = line.split()
    name = _CLIP_NAME.fullmatch(clip_id)
    if name is None or len(class_ids) < len(_HEADS):
        raise AuditError(f"{place}: {line[:100]!r} should be a clip's name, then its action, verb and noun ids.")
    nouns = [class_name(names["noun"], class_id, place, first_id=1) for class_id in class_ids[2:]]
    return Clip(
        clip_id,
        media.get(clip_id, f"{root}/cropped_clips/{name['recording']}/{clip_id}.mp4"),
        source_group=name["recording"],
        labels={
            head: class_name(names[head], class_ids[index], place, first_id=1) for index, head in enumerate(_HEADS)
        },
        metadata={"participant": name["participant"], "recipe": name["recipe"], "all_nouns": ", ".join(nouns)},
    )


def _parts_in_names(names: dict[str, list[str]]) -> dict[str, tuple[str, str]]:
    """An action is named `<verb> <noun>,<further nouns>`. This covers the actions that a split has no clip of."""
    pairs = {f"{verb} {noun}": (verb, noun) for verb in names["verb"] for noun in names["noun"]}
    return {action: pairs[start] for action in names["action"] if (start := action.partition(",")[0]) in pairs}
