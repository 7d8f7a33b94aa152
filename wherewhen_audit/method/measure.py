"""Everything that is stored about a mask pair, measured in float32 on the quantised masks."""

from dataclasses import dataclass

import torch
from torch import Tensor

from wherewhen_audit.method.curves import APPEARANCE_AREAS, appearance_sweeps, area_under, motion_sweeps
from wherewhen_audit.method.freeze import freeze_frames
from wherewhen_audit.method.heads import appearance_head, motion_head
from wherewhen_audit.method.mask_shape import mask_shape
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.models.contract import Logits

# Methods are compared at equal area: "the explanation" is the top tenth of pixels, or the top quarter of frames.
FIDELITY_AREA = 0.1
FIDELITY_FRAME_SHARE = 0.25


@dataclass(frozen=True)
class Measurements:
    """Tensors with a row per clip, named as the columns of an explain row."""

    columns: dict[str, Tensor]
    by_head: dict[str, dict[str, Tensor]]


@torch.no_grad()
def measure(problem: Problem, masks: MaskPair) -> Measurements:
    masked = problem.model.exact(freeze_frames(problem.revealed(masks.appearance), masks.keep))
    pixels_deleted, pixels_inserted = appearance_sweeps(problem, masks.appearance)
    frames_deleted, frames_inserted = motion_sweeps(problem, masks.motion)

    columns = mask_shape(problem.video, masks)
    for name, sweep, head, positions in (
        ("appearance_deletion", pixels_deleted, appearance_head(problem.targets), APPEARANCE_AREAS),
        ("appearance_insertion", pixels_inserted, appearance_head(problem.targets), APPEARANCE_AREAS),
        ("motion_deletion", frames_deleted, motion_head(problem.targets), None),
        ("motion_insertion", frames_inserted, motion_head(problem.targets), None),
    ):
        columns[f"{name}_curve"] = torch.stack([problem.probability(logits, head) for logits in sweep], 1)
        columns[f"{name}_auc"] = area_under(columns[f"{name}_curve"], positions)

    areas = torch.tensor(APPEARANCE_AREAS, device=problem.video.device).expand(problem.clips, -1)
    kept_at_area = torch.stack([_keeps_prediction(problem, logits) for logits in pixels_inserted], 1)
    columns["appearance_curve_areas"] = areas
    columns["area_to_keep_prediction"] = torch.where(kept_at_area, areas, 1.0).amin(1)
    kept_at_count = torch.stack([_keeps_prediction(problem, logits) for logits in frames_inserted], 1)
    columns["frames_to_keep_prediction"] = kept_at_count.int().argmax(1) + 1  # the last count is the intact clip
    columns["prediction_kept"] = _keeps_prediction(problem, masked)

    area_point = APPEARANCE_AREAS.index(FIDELITY_AREA)
    top_frames = max(1, round(FIDELITY_FRAME_SHARE * problem.frames))
    edits = {
        "intact": problem.intact,
        "masked": masked,
        "without_appearance": pixels_deleted[area_point],
        "only_appearance": pixels_inserted[area_point],
        "without_motion": frames_deleted[top_frames],
        "only_motion": frames_inserted[top_frames - 1],
    }
    by_head = {
        head: {"class_index": target[:, 0], "masked_class_index": masked[head].argmax(1)}
        | {f"{edit}_probability": problem.probability(logits, head) for edit, logits in edits.items()}
        for head, target in problem.targets.items()
    }
    return Measurements(columns, by_head)


def _keeps_prediction(problem: Problem, logits: Logits) -> Tensor:
    answers = [problem.contest(one, head).argmax(1) for one in (logits, problem.intact) for head in problem.targets]
    found, intact = torch.stack(answers).chunk(2)
    return (found == intact).all(0)
