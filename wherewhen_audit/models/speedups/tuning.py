"""Faster stand-ins for a classifier. Each speed-up is kept only if it reproduces the plain float32 model."""

import contextlib
import copy
import functools
import io
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhen_audit.errors import is_out_of_memory
from wherewhen_audit.models.contract import Classifier, Logits
from wherewhen_audit.models.diagnosis import NO_GRADIENT, gradient_error
from wherewhen_audit.models.precision import FLOAT32_TOLERANCE, SEARCH_TOLERANCE, faster_precisions, logit_error
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.soft_slopes import SoftSlopes
from wherewhen_audit.models.speedups.frame_memory import Remembered, image_backbones
from wherewhen_audit.models.videos import take_frames
from wherewhen_audit.schemas.model_card import Precision

Arithmetic = Precision | Literal["Winograd"]  # which is in float32

_MIN_GRADIENT_COSINE = 0.9


class TunedModel:
    """`exact` gives every stored figure, in the run's precision. `quick` only steers the search for masks."""

    def __init__(self, model: Any, example: Tensor, precision: Precision = "float32") -> None:
        self.plain, self._example, self._precision = Scorer(model), example[:1].detach().clone(), precision
        self.multi_label_heads = model.card.multi_label_heads if isinstance(model, Classifier) else ()
        self.device, self._runs_as_it_is = example.device, isinstance(model, Classifier) and model.runs_as_it_is
        self.clip_shape = example.shape[1:]
        with torch.no_grad():
            self._logits = self.plain(self._example)

    @functools.cached_property
    def exact(self) -> Scorer:
        if self._runs_as_it_is:
            return self.plain
        return self.in_float32 if self._precision == "float32" else self.lowered(self.in_float32, self._precision)

    @functools.cached_property
    def quick(self) -> Scorer:
        _, reference = _logits_and_gradient(self.plain, self._example)
        if self._runs_as_it_is:
            return self.plain

        def agrees(candidate: Scorer) -> bool:
            logits, gradient = _logits_and_gradient(candidate, self._example)
            cosine = functional.cosine_similarity(gradient.flatten(), reference.flatten(), dim=0, eps=1e-30)
            return logit_error(logits, self._logits) <= SEARCH_TOLERANCE and bool(cosine >= _MIN_GRADIENT_COSINE)

        tuned = self.in_float32
        if "bfloat16" in faster_precisions(self._example.device):  # in float16, small gradients would vanish
            lowered = _attempt(tuned, "bfloat16", agrees, lambda base: self.lowered(base, "bfloat16"), decides=True)
            if lowered is not tuned:
                return lowered
        return tuned if _attempt(tuned, "gradients", agrees, replace, decides=True) is not tuned else self.plain

    @functools.cached_property
    def takes_soft_slopes(self) -> bool:
        """Not every model can: one that takes gradients itself, for instance."""

        def works(candidate: Scorer) -> bool:
            with SoftSlopes(1.0):
                return bool(_logits_and_gradient(candidate, self._example)[1].isfinite().all())

        return _attempt(self.quick, "soft slopes", works, replace, decides=True) is not self.quick

    def lowered(self, scorer: Scorer, precision: Precision) -> Scorer:
        if "own copy" in scorer.speed_ups and _offers_own_tuning(self.plain.model):
            return Scorer(_copy(self.plain.model, precision), speed_ups=("own copy", precision))
        return replace(scorer, autocast=precision, speed_ups=(*scorer.speed_ups, precision))

    @functools.cached_property
    def in_float32(self) -> Scorer:
        @torch.no_grad()
        def agrees(candidate: Scorer, clips: int = 1) -> bool:
            return logit_error(candidate(torch.cat([self._example] * clips)), self._logits) <= FLOAT32_TOLERANCE

        def agrees_in_a_batch(candidate: Scorer) -> bool:
            # Some views of a tensor work in any memory layout for one clip, but not for two.
            return agrees(candidate) and agrees(candidate, 2)

        # A hook in a copy may still write to the original, and leave the copy with the last clip's features.
        if _has_hooks(model := self.plain.model) or self._runs_as_it_is or getattr(model, "takes_any_length", False):
            return self.plain
        own_copy = functools.partial(_attempt, self.plain, "own copy", agrees, decides=_offers_own_tuning(model))
        scorer = own_copy(lambda plain: replace(plain, model=_copy(model)))
        if scorer is self.plain:
            return scorer
        if _offers_own_tuning(model):
            if self._example.device.type != "cpu":
                return scorer
            agrees_in_four = functools.partial(agrees, clips=4)  # with fewer, its deepest layers convolve directly
            return _attempt(
                scorer, "Winograd", agrees_in_four, lambda base: replace(base, model=_copy(model, "Winograd"))
            )
        scorer = _attempt(scorer, "backbone once a frame", self._agrees_reordered, self._with_remembered_backbones)
        # Both in one copy first, since each makes new weights.
        for names in (("batch norm folded", "channels last"), ("batch norm folded",), ("channels last",)):
            tuned = _attempt(scorer, names[-1], agrees_in_a_batch, functools.partial(_with_new_weights, names))
            if tuned is not scorer:
                return tuned
        return scorer

    def _with_remembered_backbones(self, scorer: Scorer) -> Scorer:
        if not (names := image_backbones(scorer.model, lambda: scorer(self._example))):
            raise LookupError
        model = _sharing_weights(scorer.model)
        for name in names:
            model.set_submodule(name, Remembered(model.get_submodule(name)).eval())
        return replace(scorer, model=model)

    @torch.no_grad()
    def _agrees_reordered(self, candidate: Scorer) -> bool:
        frames = torch.arange(self._example.shape[2], device=self._example.device)[None]
        score = candidate.reordering(self._example)
        return all(
            logit_error(score(source), self.plain(take_frames(self._example, source))) <= FLOAT32_TOLERANCE
            for source in (frames // 2, frames.flip(1))
        )


def _attempt(
    scorer: Scorer,
    name: str,
    agrees: Callable[[Scorer], bool],
    change: Callable[[Scorer], Scorer],
    *,
    decides: bool = False,
) -> Scorer:
    """One that `decides` what is stored is never dropped for lack of memory, which is one worker's and may pass."""
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            candidate = change(scorer)
            if agrees(candidate):
                return replace(candidate, speed_ups=tuple(dict.fromkeys((*candidate.speed_ups, name))))
    except Exception as error:  # a user's model can fail in any way under tracing or another layout
        if decides and is_out_of_memory(error):
            raise
    return scorer


def _sharing_weights(model: nn.Module) -> nn.Module:
    """A copy whose parameters lie in the same memory. A speed-up replaces them, and writes to none."""
    return copy.deepcopy(model, {id(one): nn.Parameter(one.detach(), False) for one in model.parameters()})


def _has_hooks(model: nn.Module) -> bool:
    return any(module._forward_hooks for module in getattr(model, "modules", tuple)())


def _offers_own_tuning(model: nn.Module) -> bool:
    return any(hasattr(module, "tuned_for_audit") for module in getattr(model, "modules", tuple)())


def _copy(model: nn.Module, arithmetic: Arithmetic = "float32") -> nn.Module:
    """A copy without weight gradients, in which each module that offers a `tuned_for_audit` is replaced by it."""

    def swapped(module: Any) -> nn.Module:
        if hasattr(module, "tuned_for_audit"):
            return module.tuned_for_audit(arithmetic)
        for name, child in module.named_children():
            setattr(module, name, swapped(child))
        return module

    return swapped(_sharing_weights(_unwrapped(model)).eval().requires_grad_(False)).eval()


def _unwrapped(model: Any) -> nn.Module:
    """The network inside a loaded `Classifier`, whose wrapper only names the heads."""
    return model.network if isinstance(model, Classifier) else model


def _with_new_weights(names: tuple[str, ...], scorer: Scorer) -> Scorer:
    from torch.fx.experimental.optimization import fuse

    model = _sharing_weights(scorer.model)
    if "batch norm folded" in names:
        remembered = [module for module in model.modules() if isinstance(module, Remembered)]
        for part in remembered:  # tracing the whole would pass over the memory
            part.backbone = fuse(part.backbone, inplace=True)
        model = model if remembered else fuse(model, inplace=True)
    layouts: dict[type, Any] = (
        {nn.Conv2d: torch.channels_last, nn.Conv3d: torch.channels_last_3d} if "channels last" in names else {}
    )
    for module in model.modules():
        if type(module) in layouts:
            module.to(memory_format=layouts[type(module)])
    return replace(scorer, model=model.eval().requires_grad_(False), speed_ups=(*scorer.speed_ups, *names))


def _logits_and_gradient(scorer: Scorer, example: Tensor) -> tuple[Logits, Tensor]:
    with torch.enable_grad():
        video = example.clone().requires_grad_()
        logits = scorer(video)
        total = torch.cat([values[:, 0] - values.mean(1) for values in logits.values()]).sum()
        gradient = torch.autograd.grad(total, video, allow_unused=True)[0] if total.requires_grad else None
    if gradient is None:
        raise gradient_error(NO_GRADIENT)
    return {head: values.detach() for head, values in logits.items()}, gradient
