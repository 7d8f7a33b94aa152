"""A mask pair for any video, found in this process: no dataset, no run and no Ray."""

import math
from pathlib import Path

import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.masks.explain import explain
from wherewhen_audit.method.perturb import BLUR_SIGMA_SHARE, perturb
from wherewhen_audit.models.adapter import AuditedHeads
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.diagnosis import find_softmax_heads, input_gradient
from wherewhen_audit.reports.figures.clip_figure import Answer, ClipFigure
from wherewhen_audit.reports.figures.evidence import draw_evidence
from wherewhen_audit.storage import files


def video_clip(video: str, start_seconds: float | None, duration_seconds: float | None) -> Clip:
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


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise AuditError("--device cuda: torch finds no GPU here. Give --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def explain_clip(clip: Clip, model: Classifier, *, preset: str, seed: int, device: torch.device) -> ClipFigure:
    decoded = decode_clip(clip, model.card.sampling)
    video = torch.tensor(decoded.frames, device=device).movedim(-1, 0)[None].contiguous() / 255
    model = _giving_logits(model.moved_to(device), video)
    masks = explain(model, video, preset, seed=seed)
    with torch.no_grad():
        intact, masked = model(video.clone()), model(perturb(video, masks.appearance, masks.keep))
    answers = [_answer(head, model.card.class_names.get(head), intact[head][0], masked[head][0]) for head in intact]
    appearance, motion, keep = (mask[0].cpu().numpy() for mask in (masks.appearance, masks.motion, masks.keep))
    evidence = draw_evidence(
        appearance, motion, keep, decoded.frames, frame_times=decoded.frame_times, blur_sigma_share=BLUR_SIGMA_SHARE
    )
    warnings = list(model.notes)
    if model.card.class_names.keys() != intact.keys():
        warnings.append("The model does not name its classes, so they are numbered. Give --classes for names.")
    return ClipFigure(clip.clip_id, evidence, answers, warnings)


def _giving_logits(model: Classifier, video: torch.Tensor) -> Classifier:
    """The checks that `run` makes of a user's own model."""
    if isinstance(fault := input_gradient(model, video), str):
        raise AuditError(f"{fault}, so it has no masks. Keep the model in torch, with no detach() and no no_grad().")
    if softmax_heads := find_softmax_heads(model, video):
        network = AuditedHeads(model.network, list(model.card.class_counts), softmax_heads, {})
        return Classifier(network, model.card, model.notes).eval()
    return model


def _answer(head: str, names: list[str] | None, intact: torch.Tensor, masked: torch.Tensor) -> Answer:
    names = names or [f"class {index}" for index in range(len(intact))]
    target = int(intact.argmax())
    before, after = (float(logits.softmax(0)[target]) for logits in (intact, masked))
    return Answer(head, names[target], before, names[int(masked.argmax())], after)
