"""Plans the trials that swap a part between two clips: which can be made, with whom, and what is still to segment."""

from functools import cache, cached_property

from wherewhen_audit.cues.donors import Donors
from wherewhen_audit.cues.rounds import MOST_DRAWS, Sample, Trial
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.steps.segment import Segment, first_segmented
from wherewhen_audit.pipeline.steps.step import RunState
from wherewhen_audit.schemas.cue_records import CueKind, Proposal
from wherewhen_audit.schemas.segments import has_part
from wherewhen_audit.storage.ledger import stored_segments


class Swaps:
    def __init__(self, run: RunState) -> None:
        self._run, self._clips = run, {clip.clip_id: clip for clip in run.plan}
        self._segments = stored_segments(run.folder, run.record)
        self.donors, self._is_paired = cache(self._find_donors), cache(self._has_donors)

    def possible(self, proposal: Proposal, kind: CueKind, sample: Sample) -> Sample:
        """The clips that have the part, or may turn out to, and that have both donors.

        An answer depends much on the donor, so once all clips have had a turn they come again.
        """
        about, draws = (proposal.head, proposal.class_name, kind.swaps), MOST_DRAWS if kind.can_be_shortcut else 1
        return {
            is_added: [one for one in clip_ids if self._may_have(one, kind.swaps) and self._is_paired(*about, one)]
            * draws
            for is_added, clip_ids in sample.items()
        }

    def donor(self, proposal: Proposal, kind: CueKind, trial: Trial) -> Clip:
        donors = self.donors(proposal.head, kind.swaps)
        found = (donors.of_control if trial.is_control else donors.of_edit)(
            self._clips[trial.clip_id], proposal.class_name, trial.draw
        )
        assert found is not None
        return found

    def segment(self, clips: list[Clip]) -> bool:
        """Those that are not yet. Says whether there were any."""
        if new := {clip.clip_id: clip for clip in clips if clip.clip_id not in self._segments}:
            self._run.keep_frames(new)
            self._run.supply(Segment(), Segment().items(self._run, list(new.values())))
            self._segments = stored_segments(self._run.folder, self._run.record)
        return bool(new)

    @cached_property
    def _first(self) -> list[Clip]:
        """Donors are among these alone, so that they are the same however far the samples have grown."""
        return first_segmented(self._run)

    def _may_have(self, clip_id: str, part: str | None) -> bool:
        return clip_id not in self._segments or has_part(self._segments, clip_id, part)

    def _find_donors(self, head: str, part: str | None) -> Donors:
        clips = (one for one in self._first if head in one.labels and self._may_have(one.clip_id, part))
        return Donors(clips, lambda clip: self._run.record.model.classes_in(head, clip.labels[head]))

    def _has_donors(self, head: str, class_name: str, part: str | None, clip_id: str) -> bool:
        donors, clip = self.donors(head, part), self._clips[clip_id]
        return bool(donors.of_edit(clip, class_name) and donors.of_control(clip, class_name))
