"""Example clips as pictures that an HTML file can embed."""

import base64
import io
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.figures.evidence import draw_frames
from wherewhen_audit.reports.figures.footage import Footage
from wherewhen_audit.reports.figures.stored_clip import StoredClip, find_clips
from wherewhen_audit.schemas.mask_codec import StoredMasks
from wherewhen_audit.schemas.tables import Row

# Longer clips get smaller frames, and busier ones a lower quality, so that no dataset makes the report large.
_TILE_PIXELS_AT_8_FRAMES = 176
_STRIP_BYTES = 56_000
_QUALITIES = (82, 65, 45, 25, 10, 0)
_THREADS = 4  # decoding and encoding release the GIL


@dataclass
class Pictures:
    """Pictures are data URIs. `strips` show all frames side by side: `original`, `overlay` and `as_seen`."""

    strips: dict[str, str] = field(default_factory=dict)
    plain_frame: str | None = None
    masked_frame: str | None = None
    problem: str | None = None  # why pictures are missing
    brightened: bool = False
    frame_times: list[float] | None = None
    motion: list[float] = field(default_factory=list)  # empty for a clip without masks
    sources: list[int] = field(default_factory=list)
    visible_area: float = 0.0
    answers: dict[str, Row] = field(default_factory=dict)  # rows of `explanation_targets`, by head


def draw_examples(run: StoredRun, examples: list[Row], root: str | None) -> dict[str, Pictures]:
    """By clip id, for rows that have `clip_id` and `explained`."""
    explained = {row["clip_id"]: row["explained"] for row in examples}
    clips = find_clips(run, list(explained), root)
    at_hand, run.frames_at_hand = run.frames_at_hand, {}  # only the run's first report holds on to them
    with ThreadPoolExecutor(_THREADS) as pool:
        drawings = {}
        for clip_id, has_masks in explained.items():
            try:
                drawings[clip_id] = pool.submit(
                    _draw, clips[clip_id], run.mask_stack([clip_id])[0] if has_masks else None, at_hand.get(clip_id)
                )
            except Exception as error:
                drawings[clip_id] = pool.submit(_undrawn, error)
    pictures = {
        clip_id: _undrawn(failure) if (failure := drawing.exception()) else drawing.result()
        for clip_id, drawing in drawings.items()
    }
    query = "from explanation_targets where list_contains(?::varchar[], clip_id)"
    for answer in run.rows(query, [list(explained)]):
        pictures[answer["clip_id"]].answers[answer["head"]] = answer
    return pictures


def _undrawn(error: BaseException) -> Pictures:
    """No single picture is worth the report, or the run that ends with it."""
    return Pictures(problem=f"It could not be drawn ({type(error).__name__}: {error}).")


def _draw(stored: StoredClip, masks: StoredMasks | None, frames: np.ndarray | None) -> Pictures:
    tile_pixels = round(_TILE_PIXELS_AT_8_FRAMES * min(1, math.sqrt(8 / stored.sampling.num_frames)))
    footage = stored.footage() if frames is None else Footage(frames)
    pictures = Pictures(problem=footage.problem, frame_times=stored.frame_times)
    if masks is not None:
        evidence = stored.evidence(masks, footage, tile_pixels)
        rows = {"original": evidence.original, "overlay": evidence.overlay, "as_seen": evidence.as_seen}
        pictures.strips = {name: _data_uri(np.hstack(list(row))) for name, row in rows.items() if row is not None}
        pictures.brightened = evidence.brightened
        pictures.motion, pictures.sources = evidence.motion.tolist(), evidence.sources.tolist()
        pictures.visible_area = float(masks.appearance[masks.keep].mean())
        if evidence.original is not None:
            fullest = np.where(masks.keep, masks.appearance.mean((1, 2)), -1).argmax()
            pictures.plain_frame = _data_uri(evidence.original[fullest])
            pictures.masked_frame = _data_uri(evidence.overlay[fullest])
    elif footage.frames is not None:
        frames, pictures.brightened = draw_frames(footage.frames, tile_pixels)
        pictures.strips = {"original": _data_uri(np.hstack(list(frames)))}
        pictures.plain_frame = _data_uri(frames[len(frames) // 2])
    return pictures


def _data_uri(picture: np.ndarray) -> str:
    for quality in _QUALITIES:
        content = io.BytesIO()
        Image.fromarray(picture).save(content, "webp", quality=quality, method=2)
        if content.tell() <= _STRIP_BYTES:
            break
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()
