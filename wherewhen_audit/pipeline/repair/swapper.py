"""Makes a stored run's swaps again, by its own segments and with the donors that its trials had."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial

from torch import Tensor

from wherewhen_audit.cues.donors import Donors
from wherewhen_audit.cues.motion_parts import parted_by_motion
from wherewhen_audit.cues.shot import Shot, stored_parts
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip, FrameSource
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.stored_cues import StoredCue
from wherewhen_audit.schemas.segments import has_part
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import stored_segments

_TRIED = "select cue_id, clip_id, donor_clip_id from cue_trials where donor_clip_id is not null and draw = 0"


class Swapper:
    def __init__(self, run: StoredRun, clips: Sequence[Clip], frames: FrameSource) -> None:
        self._card, self._clips, self._frames = run.record.model, {clip.clip_id: clip for clip in clips}, frames
        self._folder, self._record = run.folder, run.record
        self._tried = {(row["cue_id"], row["clip_id"]): row["donor_clip_id"] for row in run.rows(_TRIED)}
        self._donors, self._donor_shot = cache(self._find_donors), lru_cache(8)(self._read)

    @cached_property
    def _segments(self) -> dict[str, Row] | None:
        return stored_segments(self._folder, self._record, self._clips) if self._record.segmenter else None

    @property
    def unsegmented_clips(self) -> int:
        return 0 if self._segments is None else len(self._clips.keys() - self._segments.keys())

    def __call__(self, clip: Clip, shot: Shot, stored: StoredCue) -> Tensor | None:
        """None for a clip that was not parted."""
        donor = self._clips.get(self._tried.get((stored.cue_id, clip.clip_id), ""))
        donor = donor or self._donors(stored.head, stored.cue.kind.swaps).of_edit(clip, stored.class_name)
        cue = donor and (giving := self._donor_shot(donor.clip_id)) and stored.cue.with_footage_of(giving)
        made = cue and cue.added_to(self._parted(shot))
        return made.edited if made else None

    def _parted(self, shot: Shot) -> Shot:
        """A run that has no segments was parted by motion."""
        if self._segments is None:
            return replace(shot, segmenter=parted_by_motion)
        return replace(shot, segmenter=partial(stored_parts, self._segments.get(shot.clip_id)))

    def _read(self, clip_id: str) -> Shot | None:
        [read] = self._frames.read([self._clips[clip_id]])
        return self._parted(Shot(clip_id, "", as_video(read.frames))) if isinstance(read, DecodedClip) else None

    def _find_donors(self, head: str, part: str) -> Donors:
        rows = self._segments
        labelled = (clip for clip in self._clips.values() if head in clip.labels)
        parted = (clip for clip in labelled if rows is None or has_part(rows, clip.clip_id, part))
        return Donors(parted, lambda clip: self._card.classes_in(head, clip.labels[head]))
