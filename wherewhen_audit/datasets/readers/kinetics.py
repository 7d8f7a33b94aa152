"""Kinetics-400, -600 and -700 (Kay et al., 2017), with clips that are already cut."""

import re

from wherewhen_audit.datasets.annotations.class_names import read_class_list
from wherewhen_audit.datasets.annotations.text_files import read_table, read_text
from wherewhen_audit.datasets.annotations.times import parse_seconds
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import assemble
from wherewhen_audit.datasets.readers.download_tree import DownloadTree
from wherewhen_audit.datasets.readers.splits import named_split

_TITLE = "Kinetics"
_HOW_TO_GET = (
    "The scripts at https://github.com/cvdfoundation/kinetics-dataset leave its videos in k400/val/ "
    "and its annotations in k400/annotations/. Give k400 as --root."
)
_CLIP_NAME = re.compile(r"[\w-]{11}(_\d+){1,2}")
_PREFIXES = ("", "kinetics_", *(f"kinetics{dash}{size}_" for size in (400, 600, 700) for dash in ("-", "")))


def read_kinetics(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    tree = DownloadTree(_TITLE, root, annotations, _HOW_TO_GET)
    split = named_split(split, tree.given_file, ["val", "train", "test"], _TITLE)
    spellings = ["val", "validate"] if split == "val" else [split]
    # Kinetics-600's whole tables are named val.txt and train.txt. A file list may have that name too.
    stems = [f"{prefix}{name}" for prefix in _PREFIXES for name in spellings]
    texts = filter(None, (tree.find(f"{stem}.txt") for stem in stems))
    source = (
        tree.given_file
        or next((text for text in texts if "youtube_id" in read_text(text)[:4096].lower()), None)
        or tree.find(*(f"{stem}.csv" for stem in stems))
    )
    if source is None:
        raise tree.missing(f"{split}.csv or {split}.txt")
    rows = read_table(source, ["youtube_id", "time_start", "time_end"]).rows
    names = sorted({row["label"] for _, row in rows if row.get("label")})
    if label_map := tree.find("label_map_k400.txt", "kinetics_label_map.txt"):
        # Sorting the names of only some classes would give the wrong ids.
        every_name = read_class_list(label_map)
        names = every_name if set(names) <= set(every_name) else names
    youtube_ids = {row["youtube_id"] for _, row in rows}
    media = tree.media(lambda name: name in youtube_ids or (_CLIP_NAME.fullmatch(name) and name not in names))
    clips = [_clip(row, place, media, f"{tree.root}/{split or 'videos'}") for place, row in rows]
    return assemble(
        "kinetics",
        tree.root,
        clips,
        {"action": names} if names else {},
        source=source,
        split=split,
        absent_clip_ids=tree.absent_clip_ids(clips, media, source),
        default_model="kinetics-tsm" if len(names) <= 400 else None,
    )


def _clip(row: dict[str, str], place: str, media: dict[str, str], usual_folder: str) -> Clip:
    video = row["youtube_id"]
    start, end = (int(parse_seconds(row[column], place)) for column in ("time_start", "time_end"))
    clip_id = f"{video}_{start:06d}_{end:06d}"
    stems = (clip_id, f"{video}_{start:06d}", f"{video}_{start}", video)
    path = next((media[stem] for stem in stems if stem in media), f"{usual_folder}/{clip_id}.mp4")
    return Clip(clip_id, path, video, {"action": row["label"]} if row.get("label") else {})
