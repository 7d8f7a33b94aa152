"""The masks that `wa.explain` gives, which display themselves on their clips in a notebook."""

from dataclasses import dataclass, field

from torch import Tensor

from wherewhen_audit.method.masks.problem import MaskPair


@dataclass(frozen=True)
class BatchMasks(MaskPair):
    _video: Tensor = field(repr=False)
    informative: Tensor  # (B,) bool

    def _repr_png_(self) -> bytes:
        from wherewhen_audit.reports.figures.notebook import batch_png  # matplotlib is slow to import

        parts = (self.appearance, self.motion, self.keep, self.informative, self._video)
        return batch_png(*(part.cpu().numpy() for part in parts))
