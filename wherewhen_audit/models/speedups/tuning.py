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

from wherewhen_audit.models.contract import Classifier, Logits
from wherewhen_audit.models.diagnosis import NO_GRADIENT, gradient_error
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.schemas.model_card import ENCODER_FAMILY

Arithmetic = Literal["float32", "bfloat16", "Winograd"]

# The largest error in a logit, as a share of the logits' range.
_EXACT_TOLERANCE = 1e-4
_QUICK_TOLERANCE = 0.05
_MIN_GRADIENT_COSINE = 0.9


class TunedModel:
    """`exact` gives every stored figure, in float32. `quick` only steers the search for masks."""

    def __init__(self, model: Any, example: Tensor) -> None:
        self._plain, self._example = Scorer(model), example[:1].detach().clone()
        self.multi_label_heads = model.card.multi_label_heads if isinstance(model, Classifier) else ()
        self._is_encoder = isinstance(model, Classifier) and model.card.family == ENCODER_FAMILY  # of any length
        with torch.no_grad():
            self._logits = self._plain(self._example)

    @functools.cached_property
    def exact(self) -> Scorer:
        def agrees(candidate: Scorer) -> bool:
            with torch.no_grad():
                return self._error(candidate(self._example)) <= _EXACT_TOLERANCE

        def agrees_in_a_batch(candidate: Scorer) -> bool:
            # Some views of a tensor work in any memory layout for one clip, but not for two.
            with torch.no_grad():
                return agrees(candidate) and self._error(candidate(torch.cat([self._example] * 2))) <= _EXACT_TOLERANCE

        # A hook in a copy may still write to the original, and leave the copy with the last clip's features.
        if _has_hooks(self._plain.model) or self._is_encoder:
            return self._plain
        scorer = _attempt(self._plain, "own copy", agrees, lambda plain: replace(plain, model=_copy(plain.model)))
        if scorer is self._plain or _offers_own_tuning(self._plain.model):
            return scorer
        scorer = _attempt(scorer, "batch norm folded", agrees_in_a_batch, _with_folded_norms)
        return _attempt(scorer, "channels last", agrees_in_a_batch, _with_channels_last)

    @functools.cached_property
    def quick(self) -> Scorer:
        _, reference = _logits_and_gradient(self._plain, self._example)

        def agrees(candidate: Scorer) -> bool:
            logits, gradient = _logits_and_gradient(candidate, self._example)
            cosine = functional.cosine_similarity(gradient.flatten(), reference.flatten(), dim=0, eps=1e-30)
            return self._error(logits) <= _QUICK_TOLERANCE and bool(cosine >= _MIN_GRADIENT_COSINE)

        scorer = self.exact if _attempt(self.exact, "gradients", agrees, replace) is not self.exact else self._plain
        model, reduced = self._plain.model, has_fast_bfloat16(self._example.device)
        if _offers_own_tuning(model):
            arithmetic: Arithmetic = "bfloat16" if reduced else "Winograd"
            return _attempt(scorer, arithmetic, agrees, lambda base: replace(base, model=_copy(model, arithmetic)))
        if reduced:
            return _attempt(scorer, "bfloat16", agrees, lambda base: replace(base, reduced_precision=True))
        return scorer

    def _error(self, logits: Logits) -> float:
        expected, found = (torch.cat(list(heads.values()), 1) for heads in (self._logits, logits))
        return float((found - expected).abs().max() / (expected.max() - expected.min()).clamp(min=1e-6))


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def _attempt(scorer: Scorer, name: str, agrees: Callable[[Scorer], bool], change: Callable[[Scorer], Scorer]) -> Scorer:
    # A user's model can fail in any way under tracing or another layout. It then runs without that speed-up.
    with (
        contextlib.suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        candidate = change(scorer)
        if agrees(candidate):
            return replace(candidate, speed_ups=(*scorer.speed_ups, name))
    return scorer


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

    return swapped(copy.deepcopy(_unwrapped(model)).eval().requires_grad_(False)).eval()


def _unwrapped(model: Any) -> nn.Module:
    """The network inside a loaded `Classifier`, whose wrapper only names the heads."""
    return model.network if isinstance(model, Classifier) else model


def _with_folded_norms(scorer: Scorer) -> Scorer:
    from torch.fx.experimental.optimization import fuse

    return replace(scorer, model=fuse(scorer.model).eval().requires_grad_(False))


def _with_channels_last(scorer: Scorer) -> Scorer:
    model = copy.deepcopy(scorer.model)
    layouts = {nn.Conv2d: torch.channels_last, nn.Conv3d: torch.channels_last_3d}
    for module in model.modules():
        if type(module) in layouts:
            module.to(memory_format=layouts[type(module)])
    return replace(scorer, model=model)


def _logits_and_gradient(scorer: Scorer, example: Tensor) -> tuple[Logits, Tensor]:
    with torch.enable_grad():
        video = example.clone().requires_grad_()
        logits = scorer(video)
        total = torch.cat([values[:, 0] - values.mean(1) for values in logits.values()]).sum()
        gradient = torch.autograd.grad(total, video, allow_unused=True)[0] if total.requires_grad else None
    if gradient is None:
        raise gradient_error(NO_GRADIENT)
    return {head: values.detach() for head, values in logits.items()}, gradient
