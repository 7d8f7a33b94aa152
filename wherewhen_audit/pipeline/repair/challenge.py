"""A challenge set: a run's clips intact, without their cues, and with other classes' cues, as ordinary videos."""

import hashlib
import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from torch import Tensor

from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.encode import lossless_mp4
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.videos import as_frames
from wherewhen_audit.pipeline.progress import terminal_progress
from wherewhen_audit.pipeline.repair.footage import AuditedClips, shots_of
from wherewhen_audit.pipeline.repair.swapper import Swapper
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.queries.sharing import Pathless
from wherewhen_audit.reports.stored_cues import StoredCue, stored_cues
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.atomic import UNFINISHED_SUFFIX, save_output

_MARKER, _MANIFEST = "challenge.json", "manifest.csv"
_MOST_ADDED_CUES = 3  # for each clip


class _Variant(NamedTuple):
    path: str  # within the folder
    edit: str  # `intact`, `removed` or `added`
    cue: StoredCue | None


@cpu_by_default()
def write_challenge(
    run: StoredRun, out: Path, data: Any, chosen: Sequence[str] | None, root: str | None
) -> pd.DataFrame:
    cues, notes = stored_cues(run, chosen)
    if not cues:
        raise AuditError(f"There is nothing to challenge a model with. {' '.join(notes)}")
    record, audited = run.record, AuditedClips(run, data, root)
    clips = [clip for clip in audited.by_id.values() if clip.labels]
    _claim(out, hashlib.sha256(b"".join([record.screened_sha256.encode(), *(one.saved for one in cues)])).hexdigest())
    variants = {clip.clip_id: list(_variants(number, clip, cues, run)) for number, clip in enumerate(clips)}
    # A clip's intact video is written last, and so says that it is done.
    to_do = [clip for clip in clips if not (out / variants[clip.clip_id][-1].path).exists()]
    swapped = Swapper(run, audited)
    with terminal_progress() as progress:
        for note in notes:
            progress.note(note)
        for clip, read, columns in shots_of(to_do, audited.frames, "Writing videos", progress):
            audited.require_same(clip, columns)
            shot = swapped.parted(clip, read, columns)
            for variant in variants[clip.clip_id]:
                if not (out / variant.path).exists() and (video := _edited(clip, shot, variant, swapped)) is not None:
                    save_output(out / variant.path, lossless_mp4(as_frames(video), record.model.sampling))
    manifest = pd.DataFrame(
        _row(clip, one) for clip in clips for one in variants[clip.clip_id] if (out / one.path).exists()
    )
    manifest = Pathless(run.database.snapshot)(manifest)
    if manifest.empty:
        raise AuditError(
            f"None of the run's clips can be read, such as {clips[0].path}. If they have moved, give --root."
        )
    _save_manifest(out, manifest.to_csv(index=False, lineterminator="\n").encode())
    return manifest


def _claim(out: Path, sha256: str) -> None:
    """The folder must be new, empty, or this same challenge's."""
    if _marker(out).get("sha256") != sha256:
        if out.is_file() or any(path.suffix != UNFINISHED_SUFFIX for path in out.glob("*")):
            raise AuditError(f"{out} holds something other than this challenge. Give --out a new or empty folder.")
        save_output(out / _MARKER, json.dumps({"sha256": sha256}).encode())
    for draft in out.rglob(f".*{UNFINISHED_SUFFIX}"):
        draft.unlink()


def _marker(out: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((out / _MARKER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _save_manifest(out: Path, content: bytes) -> None:
    """It replaces only one that an earlier command wrote."""
    marker, file = _marker(out), out / _MANIFEST
    ours = [*marker.get("manifests", []), hashlib.sha256(content).hexdigest()]
    if file.exists() and hashlib.sha256(file.read_bytes()).hexdigest() not in ours:
        raise AuditError(f"{file} was changed since it was written. Move it away to get a new one.")
    save_output(out / _MARKER, json.dumps(marker | {"manifests": sorted(set(ours))}).encode())
    save_output(file, content)


def _variants(number: int, clip: Clip, cues: list[StoredCue], run: StoredRun) -> Iterator[_Variant]:
    def is_own(cue: StoredCue) -> bool:
        return cue.class_name in run.record.model.classes_in(cue.head, clip.labels[cue.head])

    numbered = [(place, cue) for place, cue in enumerate(cues) if cue.head in clip.labels]
    others = [one for one in numbered if not is_own(one[1])]
    added = sorted(random.Random(clip.clip_id).sample(others, min(len(others), _MOST_ADDED_CUES)))
    for edit, some in {
        "removed": [one for one in numbered if is_own(one[1]) and one[1].cue.can_be_removed],
        "added": added,
    }.items():
        yield from (_Variant(f"videos/{number:06}-{edit}-{place}.mp4", edit, cue) for place, cue in some)
    yield _Variant(f"videos/{number:06}-intact.mp4", "intact", None)


def _edited(clip: Clip, shot: Shot, variant: _Variant, swapped: Swapper) -> Tensor | None:
    """As in the cue tests: a clip that lacks the cue stays as it is, and one that cannot be parted is left out."""
    if variant.cue is None:
        return shot.video
    cue = variant.cue.for_clip(shot.clip_id)
    if cue.kind.swaps:
        return swapped(clip, shot, variant.cue)
    made = (cue.added_to if variant.edit == "added" else cue.removed_from)(shot)
    return made.edited if made else shot.video


def _row(clip: Clip, variant: _Variant) -> Row:
    labels = {"label" if head == "action" else head: name for head, name in clip.labels.items()}
    cue = {"cue_id": variant.cue.cue_id, "cue_class": variant.cue.class_name} if variant.cue else {}
    source = {"source_clip_id": clip.clip_id, "group": clip.source_group}
    return {"path": variant.path, **labels, **source, "edit": variant.edit, "cue_id": None, "cue_class": None} | cue
