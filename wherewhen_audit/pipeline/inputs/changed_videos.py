"""Whether every screened video still holds what it held. Only those whose sizes or times have changed are read."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from multiprocessing.pool import ThreadPool

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.fingerprint import content_hash, video_hash, video_stamp
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.storage.files import is_remote
from wherewhen_audit.storage.ledger import video_signs
from wherewhen_audit.storage.run_folder import RunFolder

_THREADS = 16  # they wait on a disk or on S3
_VERIFIED = "cache/videos.cache"  # stamps with the hashes that they were found to have, so that a copy is read once


def changed_video(folder: RunFolder, record: RunRecord, clips: Mapping[str, Clip]) -> str | None:
    """The first, in words. `clips` are today's, by the ids that they have in the run. One that is absent passes."""
    signs = {clip_id: row for clip_id, row in video_signs(folder, record).items() if clip_id in clips}
    stamped, started, verified = cache(video_stamp), cache(video_hash), set[bytes]()
    with suppress(OSError):
        verified = set(folder.read_bytes(_VERIFIED).split())

    def stamp(clip_id: str) -> str | None:
        return stamped(clips[clip_id].path, tuple(signs[clip_id]["picture_names"] or ()))

    def entry(clip_id: str) -> bytes:
        return f"{stamp(clip_id)}:{signs[clip_id]['content_hash'] or signs[clip_id]['video_hash']}".encode()

    def is_doubted(clip_id: str) -> bool:
        found = stamp(clip_id)
        return found is None or (found != signs[clip_id]["video_stamp"] and entry(clip_id) not in verified)

    def is_same(clip_id: str) -> bool | None:
        row, clip = signs[clip_id], clips[clip_id]
        now = content_hash(clip, row["picture_names"] or ()) if row["content_hash"] else started(clip.path)
        return None if now is None else now == (row["content_hash"] or row["video_hash"])

    with ThreadPool(_THREADS) as threads:
        each = threads.map if any(is_remote(clip.path) for clip in clips.values()) else map
        doubted = [clip_id for clip_id, doubt in zip(signs, each(is_doubted, signs), strict=True) if doubt]
        outcomes = dict(zip(doubted, threads.map(is_same, doubted), strict=True))
    for clip_id in sorted(clip_id for clip_id, same in outcomes.items() if same is False):
        return f"{clips[clip_id].path} is not the video that was screened as {clip_id!r}"
    if any(outcomes.values()):
        with suppress(AuditError):  # a read-only run
            folder.write_bytes(_VERIFIED, b" ".join(entry(clip_id) for clip_id in signs if outcomes.get(clip_id, True)))
    return None
