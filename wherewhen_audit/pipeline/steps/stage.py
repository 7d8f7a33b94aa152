"""What a worker does with decoded frames: each stage takes a batch and gives the result columns of its rows."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wherewhen_audit.method import probes
from wherewhen_audit.method.cues import region as editing
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import METHODS, find_masks, require_method
from wherewhen_audit.method.measure import measure
from wherewhen_audit.method.perturb import BLUR_SIGMA_SHARE, blur
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.speedups.allocator import keep_freed_memory
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.schemas.mask_codec import decode_appearance, encode_masks

Row = dict[str, Any]

SCREEN_SETTINGS = {
    "still_positions": list(probes.STILL_POSITIONS),
    "shuffles": probes.SHUFFLES,
    "blur_sigma_share": BLUR_SIGMA_SHARE,
}
CONFIRM_SETTINGS: dict[str, Any] = {"donors": 2, "margin_share": editing.MARGIN_SHARE}


def explain_settings(preset: str, seed: int, method: str | None = None) -> dict[str, Any]:
    """Everything that decides a mask pair. `method` names a baseline to use instead of the preset."""
    name = method or preset
    require_method(name)
    return {"method": name, "seed": seed, "blur_sigma_share": BLUR_SIGMA_SHARE, **asdict(METHODS[name][1])}


class ModelStages:
    """Frames are bytes (B, T, H, W, 3). A clip with a non-finite result gets an error, and its batch-mates do not."""

    def __init__(self, model: Classifier, device: str) -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        self.device = torch.device(device)
        if self.device.type == "cpu":
            keep_freed_memory()
        sampling = model.card.sampling
        # Speed-ups are checked on a made-up clip, so that every worker makes the same choice.
        shape = (1, 3, sampling.num_frames, sampling.input_size, sampling.input_size)
        example = torch.rand(shape, generator=torch.Generator().manual_seed(0))
        example = (example + 3 * blur(example)) / 4
        self.model = TunedModel(model.moved_to(self.device), example.to(self.device))

    def screen(self, frames: np.ndarray, clip_ids: Sequence[str]) -> list[Row]:
        by_probe = probes.screen(self.model.exact, self._video(frames))
        scores = [
            ({"head": head, "probe": probe, "variant": variant}, values.cpu().numpy())
            for (probe, variant), logits in by_probe.items()
            for head, values in logits.items()
        ]
        predictions = {
            head: {"class_index": logits.argmax(1), "probability": logits.softmax(1).amax(1)}
            for head, logits in by_probe["intact", 0].items()
        }
        finite = np.all([np.isfinite(values).all(1) for _, values in scores], axis=0)
        return [
            {"predictions": heads, "scores": [key | {"logits": values[clip]} for key, values in scores]}
            if finite[clip]
            else _non_finite("output")
            for clip, heads in enumerate(_head_rows(predictions))
        ]

    def explain(self, frames: np.ndarray, clip_ids: Sequence[str], settings: Mapping[str, Any]) -> list[Row]:
        problem = Problem(self.model, self._video(frames), settings["seed"])
        masks = find_masks(problem, settings["method"])
        measured = measure(problem, masks)
        values = [masks.motion, *measured.columns.values()]
        finite = torch.cat([value.reshape(len(frames), -1).isfinite() for value in values], 1).all(1).tolist()
        levels, motion, keep = (part.cpu().numpy() for part in (masks.levels, masks.motion, masks.keep))
        common = {"method": settings["method"], "curve_seed": settings["seed"]}
        return [
            common | columns | {"targets": heads} | encode_masks(levels[clip], motion[clip], keep[clip])
            if finite[clip]
            else _non_finite("output or gradient")
            for clip, (columns, heads) in enumerate(
                zip(_rows(measured.columns), _head_rows(measured.by_head), strict=True)
            )
        ]

    def confirm(
        self, frames: np.ndarray, clip_ids: Sequence[str], explain_rows: Sequence[Row], donor_frames: np.ndarray
    ) -> list[Row]:
        appearance = torch.from_numpy(np.stack([decode_appearance(row, frames.shape[2]) for row in explain_rows]))
        keep = torch.tensor(np.array([row["keep"] for row in explain_rows]))
        region = editing.masked_region(appearance, keep).to(self.device)
        seeds = [zlib.crc32(clip_id.encode()) for clip_id in clip_ids]
        edits = editing.edit_probabilities(
            self.model.exact, self._video(frames), region, self._video(donor_frames), seeds
        )
        finite = torch.stack([value.isfinite() for head in edits.values() for value in head.values()]).all(0).tolist()
        return [
            {"region_area": area, "edits": heads} if is_finite else _non_finite("output")
            for area, heads, is_finite in zip(region.mean((1, 2)).tolist(), _head_rows(edits), finite, strict=True)
        ]

    def _video(self, frames: np.ndarray) -> Tensor:
        return torch.tensor(frames, device=self.device).movedim(-1, -4).contiguous() / 255


def _rows(columns: Mapping[str, Tensor]) -> list[Row]:
    lists = [values.tolist() for values in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]


def _head_rows(by_head: Mapping[str, Mapping[str, Tensor]]) -> list[list[Row]]:
    """For each clip, a row for each head."""
    rows = [[{"head": head} | row for row in _rows(columns)] for head, columns in by_head.items()]
    return [list(heads) for heads in zip(*rows, strict=True)]


def _non_finite(what: str) -> Row:
    return {"error_kind": "non_finite", "error": f"The model's {what} is not finite for this clip."}
