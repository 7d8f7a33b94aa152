"""A mask pair for any video, found in this process: no dataset, no run and no Ray."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.masks.explain import explain_tensor
from wherewhen_audit.method.perturb import BLUR_SIGMA_SHARE, perturb
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.diagnosis import Diagnosis
from wherewhen_audit.models.loading import load_source, locate_model
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.config_file import build_config
from wherewhen_audit.pipeline.inputs.prepare import given_by
from wherewhen_audit.reports.figures.clip_figure import Answer, ClipFigure
from wherewhen_audit.reports.figures.evidence import UNINFORMATIVE, draw_evidence
from wherewhen_audit.storage import files


def _video_clip(video: str, start_seconds: float | None, duration_seconds: float | None) -> Clip:
    if start_seconds is not None and not 0 <= start_seconds < math.inf:
        raise AuditError(f"--start {start_seconds:g} is not a time in the video. Give seconds from its start.")
    if duration_seconds is not None and not 0 < duration_seconds < math.inf:
        raise AuditError(f"--duration {duration_seconds:g} is not a length of time. Give more than 0 seconds.")
    path = files.absolute(video)
    if not files.is_remote(path) and not Path(path).exists():
        raise AuditError(f"The video {path} does not exist. Give a video file, or a folder of frames.")
    if duration_seconds is None:
        return Clip(files.name_of(path), path, path, start_seconds=start_seconds)
    start_seconds = start_seconds or 0.0
    return Clip(
        files.name_of(path), path, path, start_seconds=start_seconds, stop_seconds=start_seconds + duration_seconds
    )


def explain_file(
    path: str, start_seconds: float | None, duration_seconds: float | None, seed: int, options: Mapping[str, Any]
) -> ClipFigure:
    """`options` are those of a run whose whole dataset is this video."""
    config = build_config(None, {**options, "dataset": path})
    clip, device = _video_clip(path, start_seconds, duration_seconds), choose_device(config.device)
    model = load_source(locate_model(config.model or ""), given_by(config)).moved_to(device)
    decoded = decode_clip(clip, model.card.sampling)
    video = as_video(decoded.frames[None], device)
    Diagnosis(model, video).require_gradient()
    checked = explain_tensor(model, video, config.preset, seed)
    masks = checked.masks
    with torch.no_grad():
        intact, masked = model(video.clone()), model(perturb(video, masks.appearance, masks.keep))
    for head in model.card.multi_label_heads:
        raise AuditError(f"The model's {head} head is multi-label, and explain draws one answer. Use run and show.")
    answers = [_answer(head, model.card.class_names.get(head), intact[head][0], masked[head][0]) for head in intact]
    appearance, motion, keep = (mask[0].cpu().numpy() for mask in (masks.appearance, masks.motion, masks.keep))
    informative = bool(checked.is_informative[0])
    evidence = draw_evidence(
        appearance,
        motion,
        keep,
        decoded.frames,
        informative=informative,
        frame_times=decoded.frame_times,
        blur_sigma_share=BLUR_SIGMA_SHARE,
    )
    warnings = [*model.notes, *[UNINFORMATIVE] * (not informative)]
    if model.card.class_names.keys() != intact.keys():
        warnings.append("The model does not name its classes, so they are numbered. Give --classes for names.")
    return ClipFigure(clip.clip_id, evidence, answers, warnings)


def _answer(head: str, names: list[str] | None, intact: torch.Tensor, masked: torch.Tensor) -> Answer:
    names = names or [f"class {index}" for index in range(len(intact))]
    target = int(intact.argmax())
    before, after = (float(logits.softmax(0)[target]) for logits in (intact, masked))
    return Answer(head, names[target], before, names[int(masked.argmax())], after)
