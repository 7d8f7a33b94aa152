"""Clips whose ids are their paths keep those ids, and with them their scores, when a folder moves or is renamed."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import takewhile

import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.video.fingerprint import video_hash
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage.files import composed, name_of
from wherewhen_audit.storage.ledger import video_signs
from wherewhen_audit.storage.run_folder import RunFolder

_FEWEST_WITNESSES = 16


def with_earlier_ids(dataset: ClipSet, folder: RunFolder) -> ClipSet:
    with suppress(AuditError, OSError, pa.ArrowException):  # a new run; a damaged one is mended when it is opened
        paths = {clip.clip_id: clip.path for clip in dataset.clips}
        planned = set(folder.read_plan()["clip_id"].to_pylist())
        if vanished := planned - paths.keys():
            fresh = {clip_id: path for clip_id, path in paths.items() if clip_id not in planned}
            hashes = {clip_id: row["video_hash"] for clip_id, row in video_signs(folder, folder.read_record()).items()}
            ids = _earlier_ids(fresh, vanished, hashes)
            clips = [_renamed(clip, ids[clip.clip_id]) if clip.clip_id in ids else clip for clip in dataset.clips]
            absent = frozenset(ids.get(clip_id, clip_id) for clip_id in dataset.absent_clip_ids)
            return replace(dataset, clips=clips, absent_clip_ids=absent)
    return dataset


def _earlier_ids(fresh: dict[str, str], vanished: set[str], hashes: dict[str, str]) -> dict[str, str]:
    """By today's id, for videos with the name and the content of one that has vanished. `fresh` has their paths."""
    hashed, candidates = cache(video_hash), defaultdict(list)
    for old in sorted(vanished & hashes.keys()):
        candidates[_name(old), hashes[old]].append(old)
    names, found = {name for name, _ in candidates}, {}
    for new in sorted(new for new in fresh if _name(new) in names):
        if alike := candidates.get((_name(new), hashed(fresh[new]) or "")):
            found[new] = min((len(_starts(old, new)[0]), old) for old in alike)[1]
            alike.remove(found[new])
    # A run may have the hashes of only a few. Where those and all the others have moved alike, the whole dataset has.
    if len(moves := {_starts(old, new) for new, old in found.items()}) == 1 and not any(candidates.values()):
        [(before, now)] = moves
        whole = {now + old.removeprefix(before): old for old in vanished}
        if whole.keys() == fresh.keys() and len(found) >= _FEWEST_WITNESSES:
            return whole
    return found


def _name(clip_id: str) -> str:
    """A copy to or from a Mac may spell its accents in the other way."""
    return composed(name_of(clip_id))


def _starts(old: str, new: str) -> tuple[str, str]:
    """What is left of each without the folders and the name that both end in."""
    parts = zip(reversed(composed(old).split("/")), reversed(composed(new).split("/")), strict=False)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))
    before, now = ("".join(f"{part}/" for part in one.split("/")[:-shared]) for one in (old, new))
    return before, now


def _renamed(clip: Clip, clip_id: str) -> Clip:
    """A group that is only the path goes along."""
    if not clip.clip_id.startswith(clip.source_group):
        return replace(clip, clip_id=clip_id)
    segment = clip.clip_id.removeprefix(clip.source_group)
    is_path = not segment or segment.startswith("@")
    return replace(clip, clip_id=clip_id, source_group=clip_id.removesuffix(segment) if is_path else clip.source_group)
