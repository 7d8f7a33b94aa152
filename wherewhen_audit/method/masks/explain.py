"""Explains clips that are already tensors."""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.masks.informative import CheckedMasks, checked_masks
from wherewhen_audit.method.masks.problem import MaskPair, Problem
from wherewhen_audit.method.masks.registry import PRESETS, find_masks, require_method
from wherewhen_audit.models.adapter import Adapter, InputForm, OutputForm
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.diagnosis import gradient_error
from wherewhen_audit.models.forms import FormFinder, KindInDoubtError
from wherewhen_audit.models.given import GivenForm
from wherewhen_audit.models.half_precision import ways_around
from wherewhen_audit.models.modules import held_tensors
from wherewhen_audit.models.named_answers import NoScoresError
from wherewhen_audit.models.process_state import process_state_kept
from wherewhen_audit.models.speedups.tuning import TunedModel

_PIXEL_TOLERANCE = 0.01  # resizing can overshoot a little


@process_state_kept()
def explain_tensor(model: Callable[[Tensor], object], video: Tensor, preset: str, seed: int) -> CheckedMasks:
    require_method(preset, PRESETS)
    _check(video)
    weight = next(iter(getattr(model, "parameters", tuple)()), video)
    held = held_tensors(model) if isinstance(model, nn.Module) and weight is video else []
    device = next((one.device for one in held if not one.is_cpu), weight.device)
    clips = video.detach().to(device, torch.float32, copy=True)
    problem = Problem(TunedModel(_keeping_the_contract(model, clips), clips), clips, seed)
    checked = checked_masks(problem, partial(find_masks, method=preset), tries_grey=preset == "fast")
    masks = checked.masks
    if not masks.motion.isfinite().all():
        failed = masks.motion.isfinite().all(1).logical_not().nonzero()[:, 0].tolist()
        raise AuditError(f"The model's output or gradient is not finite for clips {failed}. Leave those clips out.")
    levels, motion, keep = (part.to(video.device) for part in (masks.levels, masks.motion, masks.keep))
    stability = None if masks.stability is None else masks.stability.to(video.device)
    flags = (one.to(video.device) for one in (checked.is_informative, checked.is_against_grey))
    return CheckedMasks(MaskPair(levels, motion, keep, masks.size, stability=stability), *flags)


def _keeping_the_contract(model: Any, clips: Tensor) -> Any:
    """A network in another precision is copied to float32 if it then runs."""
    if isinstance(model, Classifier) and not model.forms:
        return model
    weight = next(iter(getattr(model, "parameters", tuple)()), clips)
    is_converted = isinstance(model, nn.Module) and weight.dtype != torch.float32
    try:
        return _adapted(copy.deepcopy(model).float() if is_converted else model, clips, {})
    except RuntimeError as error:
        for arithmetic in ways_around(error, was_converted=is_converted):
            with suppress(RuntimeError):
                return _adapted(model, clips, arithmetic)
        raise


def _adapted(model: Any, clips: Tensor, arithmetic: dict[str, Any]) -> Any:
    def forms(given: GivenForm) -> tuple[InputForm, OutputForm]:
        return FormFinder(model, tuple(clips.shape[2:]), clips.device, given, {}, arithmetic=arithmetic).find()

    try:
        takes, gives = forms(GivenForm())
    except KindInDoubtError:  # the masks keep the top class either way
        takes, gives = forms(GivenForm(output="logits"))
    except NoScoresError:
        raise gradient_error("The model returns no tensor of scores") from None
    return model if gives.keeps_contract and not arithmetic else Adapter(model, takes, gives)


def _check(video: Tensor) -> None:
    if not isinstance(video, Tensor):
        raise AuditError(f"video is a {type(video).__name__}. Give a torch tensor (B, 3, T, H, W) in [0, 1].")
    if video.ndim != 5 or video.shape[1] != 3 or video.shape[2] < 2 or not video.numel():
        raise AuditError(f"video has shape {tuple(video.shape)}. Give (B, 3, T, H, W), with at least 2 frames.")
    low, high = float(video.detach().min()), float(video.detach().max())
    if not (low >= -_PIXEL_TOLERANCE and high <= 1 + _PIXEL_TOLERANCE):
        raise AuditError(
            f"video has values from {low:.3g} to {high:.3g}. Scale it to [0, 1], and normalise inside the model."
        )
