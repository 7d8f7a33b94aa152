"""All of a dataset's splits as one set of clips, each with its `split` among its metadata."""

from collections import Counter
from dataclasses import replace

from wherewhen_audit.datasets.clips import TRAINING_SPLIT, ClipSet
from wherewhen_audit.datasets.readers.assembly import NoAnnotationsError, NoVideosError, assemble
from wherewhen_audit.datasets.readers.folder import subfolders
from wherewhen_audit.datasets.readers.manifest import manifest_splits
from wherewhen_audit.datasets.readers.on_disk import Disk
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.readers.splits import EVERY_SPLIT, SPLIT_NAMES, numbered_split, standard_split
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage import files

_USUAL = (TRAINING_SPLIT, "val", "test")
_NUMBERED = ("ucf101", "hmdb51", "egtea")
_NAMED = ("epic", "epic55", "epic100", "ssv2", "kinetics")


def read_every_split(name: str, root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    """`split` picks one of three numbered pairs of splits, or else names the splits to read, with commas between."""
    listed = [one.strip() for one in split.split(",")] if split and "," in split else []
    split = None if listed or split == EVERY_SPLIT else split
    parts, errors = _read_parts(name, root, annotations, [*listed] or _splits(name, root, annotations, split))
    uses = Counter(clip.clip_id for part in parts.values() for clip in part.clips)
    in_split_folders = name == "folder" and EVERY_SPLIT not in parts
    clips, absent, class_names = [], [], dict[str, list[str]]()
    spellings: dict[str, str] = {}  # train/Open and test/open are one class
    for given, part in parts.items():
        split_name = standard_split((given or part.split or "").rstrip("123" if name in _NUMBERED else ""))
        for clip in (*part.clips, *part.unfiled_clips):  # one with no label can leak too
            clip_id = f"{given}/{clip.clip_id}" if in_split_folders or uses[clip.clip_id] > 1 else clip.clip_id
            # Files in two folders may share a name and nothing else.
            group = clip_id if in_split_folders and clip.source_group == clip.clip_id else clip.source_group
            own = standard_split(clip.metadata.get("split", "")) if given == EVERY_SPLIT else split_name
            metadata = clip.metadata | {"split": own}
            labels = {head: spellings.setdefault(label.casefold(), label) for head, label in clip.labels.items()}
            clips.append(replace(clip, clip_id=clip_id, source_group=group, labels=labels, metadata=metadata))
            absent += [clip_id] * (clip.clip_id in part.absent_clip_ids)
        for head, names in part.class_names.items():
            spelled = [spellings.get(one.casefold(), one) for one in names]
            class_names[head] = list(dict.fromkeys([*class_names.get(head, ()), *spelled]))
    first = next(iter(parts.values()))
    top = files.parent_of(first.root) if in_split_folders else first.root
    notes = [note for part in parts.values() for note in part.notes if note.startswith("File names")]
    notes += [f"The split {one} is left out. {error}" for one, error in errors.items()]
    whole = assemble(first.name, top, clips, class_names, source=top, split=split, absent_clip_ids=absent, notes=notes)
    # Any folder may lie beside the splits, but one that is named like a split or a class is missed.
    unread = [
        str(one)
        for one, error in errors.items()
        if not isinstance(error, NoAnnotationsError)
        and (name != "folder" or listed or standard_split(str(one)) in SPLIT_NAMES)
    ]
    empty = [
        f"{given}/{one}" for given, part in parts.items() for one in part.empty_classes if one.casefold() in spellings
    ]
    return replace(whole, unread_splits=tuple(unread), empty_classes=tuple(empty))


def _splits(name: str, root: str | None, annotations: str | None, split: str | None) -> list[str | None]:
    root, annotations = (files.absolute(path) if path else None for path in (root, annotations))
    if name != "manifest" and annotations and files.is_file(annotations):
        return [split or (None if name in _NAMED + _NUMBERED else EVERY_SPLIT)]
    if name in _NUMBERED:
        return [f"{part}{numbered_split(split, None, name)[1]}" for part in (TRAINING_SPLIT, "test")]
    if split is None and name in _NAMED:
        return list(_USUAL)
    if split is None and name == "manifest":
        return list(manifest_splits(root, annotations)) or [EVERY_SPLIT]
    if split is None and name == "folder" and root and files.is_folder(root):
        folders = subfolders(Disk(), root)
        usual = [entry for entry in folders if standard_split(entry) in _USUAL]
        # A class may be called train too, but then it holds videos.
        if len(usual) > 1 or (usual and all(files.list_folder(files.join(root, usual[0])).values())):
            return list(folders)
    return [split or EVERY_SPLIT]


def _read_parts(
    name: str, root: str | None, annotations: str | None, splits: list[str | None]
) -> tuple[dict[str | None, ClipSet], dict[str | None, AuditError]]:
    """A published dataset's user may have left out its training or test videos."""
    parts, errors = {}, dict[str | None, AuditError]()
    for split in splits:
        try:
            parts[split] = read_dataset(name, root, annotations, split)
        except AuditError as error:
            if split == "val" or name == "manifest" or not isinstance(error, NoVideosError | NoAnnotationsError):
                raise
            errors[split] = error
    if not parts:
        raise next(iter(errors.values()))
    return parts, errors
