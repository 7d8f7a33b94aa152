"""How a mask pair shows itself in a notebook."""

import numpy as np

from wherewhen_audit.reports.evidence import draw_evidence
from wherewhen_audit.reports.figure import render_figure


def mask_pair_png(
    appearance: np.ndarray, motion: np.ndarray, keep: np.ndarray, frames: np.ndarray | None = None
) -> bytes:
    """One clip: `appearance` (T, H, W), `motion` and `keep` (T,), and `frames` as uint8 (T, H, W, 3)."""
    evidence = draw_evidence(appearance, motion, keep, frames, height_pixels=128)
    caption = f"{int(np.sum(keep))} of {len(keep)} frames kept. The appearance mask covers {appearance.mean():.1%}."
    return render_figure(evidence, "png", caption=caption, dpi=100)
