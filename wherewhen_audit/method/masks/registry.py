"""Every way to find a mask pair, behind one interface."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from typing import Any

import torch

from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.masks.baselines import STEP, ExtremalSettings, optimise_extremal
from wherewhen_audit.method.masks.controls import ControlSettings, gradient_masks, random_masks, speckle_masks
from wherewhen_audit.method.masks.fast import FastSettings, optimise_fast
from wherewhen_audit.method.masks.motion_mask import MotionSettings
from wherewhen_audit.method.masks.paper import LITERAL, JointSettings, optimise_jointly
from wherewhen_audit.method.masks.problem import MaskPair, Problem

PRESETS = ("fast", "paper")

METHODS: dict[str, tuple[Callable[[Problem, Any], MaskPair], Any]] = {
    "fast": (optimise_fast, FastSettings()),
    "paper": (optimise_jointly, JointSettings()),
    "paper-literal": (optimise_jointly, LITERAL),
    "ep": (optimise_extremal, ExtremalSettings()),
    "ep+mm": (optimise_extremal, ExtremalSettings(motion=MotionSettings())),
    "step": (optimise_extremal, STEP),
    "step+mm": (optimise_extremal, replace(STEP, motion=MotionSettings())),
    "unified": (optimise_jointly, replace(LITERAL, unified=True)),
    "gradient": (gradient_masks, ControlSettings()),
    "random": (random_masks, ControlSettings()),
    "speckle": (speckle_masks, ControlSettings()),
}


def require_method(name: str, choices: Collection[str] = METHODS) -> None:
    if name not in choices:
        raise AuditError(f"There is no method {name!r}. Choose from: {', '.join(choices)}.")


@torch.enable_grad()
def find_masks(problem: Problem, method: str, stored: Mapping[str, Any] | None = None) -> MaskPair:
    """Under today's settings, or those that a run has `stored`."""
    optimise, settings = METHODS[method]
    return optimise(problem, settings if stored is None else _restored(settings, stored))


def _restored(usual: Any, stored: Mapping[str, Any]) -> Any:
    """A part that was added after the run began is None, which leaves it out of the search."""
    values = {field.name: stored.get(field.name) for field in fields(usual)}
    nested = {name: _restored(getattr(usual, name), one) for name, one in values.items() if isinstance(one, Mapping)}
    return replace(usual, **values | nested)
