"""Makes a stored run's swaps again, by its own segments and with the donors that its trials had."""

from dataclasses import replace
from functools import cache, cached_property, lru_cache

from torch import Tensor

from wherewhen_audit.cues.donors import Donors
from wherewhen_audit.cues.motion_parts import parted_by_motion
from wherewhen_audit.cues.shot import Shot, stored_parts
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import ClipError
from wherewhen_audit.pipeline.repair.footage import AuditedClips
from wherewhen_audit.pipeline.repair.segments import segmented_now
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.stored_cues import StoredCue
from wherewhen_audit.schemas.segments import has_part
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import stored_segments

_TRIED = "select cue_id, clip_id, donor_clip_id from cue_trials where donor_clip_id is not null and draw = 0"


class Swapper:
    def __init__(self, run: StoredRun, clips: AuditedClips) -> None:
        self._run, self._clips = run, clips
        self.donors, self.donor_shot = cache(self._find_donors), lru_cache(8)(self._read)

    @cached_property
    def _tried(self) -> dict[tuple[str, str], str]:
        return {(row["cue_id"], row["clip_id"]): row["donor_clip_id"] for row in self._run.rows(_TRIED)}

    @cached_property
    def _segments(self) -> dict[str, Row]:
        return stored_segments(self._run.folder, self._run.record, self._clips.by_id)

    def __call__(self, clip: Clip, parted: Shot, stored: StoredCue) -> Tensor | None:
        """None for a clip in which no actor was found."""
        donor = self._clips.by_id.get(self._tried.get((stored.cue_id, clip.clip_id), ""))
        donor = donor or self.donors(stored.head, stored.cue.kind.swaps).of_edit(clip, stored.class_name)
        cue = donor and (giving := self.donor_shot(donor.clip_id)) and stored.cue.with_footage_of(giving)
        made = cue and cue.added_to(parted)
        return made.edited if made else None

    def parted(self, clip: Clip, shot: Shot, columns: Row) -> Shot:
        """A clip that the run has not segmented is segmented when its parts are first asked for."""
        if self._run.record.segmenter is None:
            return replace(shot, segmenter=parted_by_motion)

        @cache
        def row() -> Row | None:
            try:
                return self._segments.get(clip.clip_id) or segmented_now(self._run.record, clip, shot, columns)
            except ClipError:  # the user's mask does not fit
                return None

        return replace(shot, segmenter=lambda one: stored_parts(row(), one))

    def _read(self, clip_id: str) -> Shot | None:
        clip = self._clips.by_id.get(clip_id)
        try:
            return self.parted(clip, *self._clips.read(clip)) if clip else None
        except ClipError:
            return None

    def _find_donors(self, head: str, part: str | None) -> Donors:
        record = self._run.record
        labelled = (clip for clip in self._clips.by_id.values() if head in clip.labels)
        parted = (clip for clip in labelled if record.segmenter is None or has_part(self._segments, clip.clip_id, part))
        return Donors(parted, lambda clip: record.model.classes_in(head, clip.labels[head]))
