"""A stored run as users hold it: it answers queries, and what it gives displays itself in a notebook."""

from dataclasses import dataclass, field

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.queries.run import StoredMasks, StoredRun
from wherewhen_audit.schemas.model_card import Sampling


@dataclass(frozen=True)
class ClipMasks(StoredMasks):
    _clip: Clip = field(repr=False)
    _sampling: Sampling = field(repr=False)
    _frame_times: list[float] | None = field(repr=False)

    def _repr_png_(self) -> bytes:
        from wherewhen_audit.reports.figures.notebook import stored_masks_png  # matplotlib is slow to import

        return stored_masks_png(self.appearance, self.motion, self.keep, self._clip, self._sampling, self._frame_times)


class Run(StoredRun):
    def masks(self, clip_id: str) -> ClipMasks:
        masks = super().masks(clip_id)
        [row] = self.rows("select frame_times from clips where clip_id = ?", [str(clip_id)])
        footage = self.clip(clip_id), self.record.model.sampling, row["frame_times"]
        return ClipMasks(masks.appearance, masks.motion, masks.keep, *footage)
