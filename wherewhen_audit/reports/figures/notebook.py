"""How a mask pair shows itself in a notebook."""

import io

import numpy as np
from PIL import Image

from wherewhen_audit.reports.figures.evidence import draw_evidence
from wherewhen_audit.reports.figures.figure import render_figure
from wherewhen_audit.reports.figures.footage import Footage
from wherewhen_audit.schemas.mask_codec import StoredMasks

_CLIPS_SHOWN = 4


def mask_pair_png(masks: StoredMasks, frames: np.ndarray | None = None, note: str = "") -> bytes:
    """One clip, with `frames` as uint8 (T, H, W, 3)."""
    appearance, keep = masks.appearance, masks.keep
    evidence = draw_evidence(appearance, masks.motion, keep, frames, informative=masks.informative, height_pixels=128)
    caption = f"{int(np.sum(keep))} of {len(keep)} frames kept. The appearance mask covers {appearance.mean():.1%}."
    return render_figure(evidence, "png", caption=f"{note} {caption}".strip(), dpi=100)


def stored_masks_png(masks: StoredMasks, footage: Footage) -> bytes:
    """A stored mask pair, on the clip's own frames if its video is still there."""
    return mask_pair_png(masks, footage.frames, f"No frames: {footage.problem}" if footage.problem else "")


def batch_png(
    appearance: np.ndarray, motion: np.ndarray, keep: np.ndarray, informative: np.ndarray, video: np.ndarray
) -> bytes:
    """The first clips of a batch, one under another. `video` is (B, 3, T, H, W) in [0, 1]."""
    figures = []
    for index in range(min(len(keep), _CLIPS_SHOWN)):
        frames = np.rint(np.moveaxis(video[index], 0, -1).clip(0, 1) * 255).astype(np.uint8)
        note = f"Clip {index + 1} of {len(keep)}." if len(keep) > 1 else ""
        masks = StoredMasks(appearance[index], motion[index], keep[index], bool(informative[index]))
        figures.append(np.asarray(Image.open(io.BytesIO(mask_pair_png(masks, frames, note)))))
    content = io.BytesIO()
    Image.fromarray(np.concatenate(figures)).save(content, "png")
    return content.getvalue()
