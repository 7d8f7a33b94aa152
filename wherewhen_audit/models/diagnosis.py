"""Faults of a model that a few passes reveal. `run`, `check` and `explain` all ask here."""

from functools import cached_property

import torch
from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import device_of
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.videos import varied_video
from wherewhen_audit.text import first_line

NO_GRADIENT = "No gradient reaches the model's input"

NOT_REPEATABLE = (
    "The model gives different outputs for the same clip, so its results cannot be repeated. Look for dropout or "
    "random sampling that stays on in evaluation mode, as F.dropout does without training=self.training. A "
    "language model must decode greedily, at a temperature of 0."
)

_MOST_MOVEMENT, _MOST_LOWERED_MOVEMENT = 0.01, 0.1  # of the logits' range, in float32 and in 16 bits


def gradient_error(fault: str) -> AuditError:
    return AuditError(
        f"{fault}, so masks cannot be optimised. They take a PyTorch model with no torch.no_grad, detach or NumPy step "
        "in its forward pass."
    )


def without_masks_note(fault: str) -> str:
    return f"{fault}, so the run has no masks of where and when it looks. Nothing else needs gradients."


class Diagnosis:
    """Of a model on these clips, or else on made-up ones. Each answer costs passes only when it is asked for."""

    def __init__(self, model: Classifier, video: Tensor | None = None) -> None:
        self._model = model
        is_lowered = model.runs_as_it_is and model.card.precision != "float32"
        self._most_movement = _MOST_LOWERED_MOVEMENT if is_lowered else _MOST_MOVEMENT
        sampling = model.card.sampling
        made_up = varied_video((sampling.num_frames, *sampling.frame_size), 2).to(device_of(model))
        self._video = made_up if video is None else torch.cat([video, made_up.to(video.device)])[:2]

    @cached_property
    def logits(self) -> Tensor:
        """Of two clips in one batch, with the heads side by side."""
        return self._score(self._video)

    @cached_property
    def is_repeatable(self) -> bool:
        return not self._moved(self._score(self._video)) > self._most_movement  # NaN is another fault

    @cached_property
    def batch_fault(self) -> str | None:
        """Each clip is tried: a recurrent layer that runs along the batch leaves the first as it is."""
        moved = self._moved(torch.cat([self._score(clip[None]) for clip in self._video]))
        if not (self.is_repeatable and moved > self._most_movement):
            return None
        return (
            f"A clip's logits move by {moved:.0%} of their range when it is scored beside another clip. Look for a "
            "recurrent or attention layer without batch_first=True, for batch statistics that stay on in eval mode, "
            "and for reshapes that mix clips. If you score one clip at a time, give --batch-size 1."
        )

    def _score(self, video: Tensor) -> Tensor:
        with torch.no_grad():
            return torch.cat(list(Scorer(self._model)(video).values()), 1).cpu()

    def _moved(self, logits: Tensor) -> float:
        return float((logits - self.logits).abs().max() / (self.logits.max() - self.logits.min()).clamp(min=1e-6))

    @property
    def gradient_fault(self) -> str | None:
        if isinstance(self._gradient, str):
            return self._gradient
        if not self._gradient.isfinite().all():
            return "The gradient at the model's input is not finite"
        return None if self._gradient.any() else "The gradient at the model's input is zero everywhere"

    @property
    def why_no_gradient(self) -> str | None:
        """Only for a model that has none at all: one clip's may be zero or not finite where the next one's is fine."""
        return self._gradient if isinstance(self._gradient, str) else None

    def require_gradient(self) -> None:
        if self.why_no_gradient:
            raise gradient_error(self.why_no_gradient)

    @cached_property
    def _gradient(self) -> Tensor | str:
        """Of the first clip's highest and lowest scores with respect to that clip, or the reason that there is none."""
        if not self._model.card.has_scores:
            return NO_GRADIENT
        video = self._video[:1].clone().requires_grad_()
        try:
            with torch.enable_grad():
                # Not the top score alone, which for a model with one logit may be the constant 0.
                heads = Scorer(self._model)(video).values()
                score = torch.stack([2 * values.amax(1) - values.amin(1) for values in heads]).sum()
                gradient = torch.autograd.grad(score, video, allow_unused=True)[0] if score.requires_grad else None
        except Exception as error:  # a NumPy step or an operation without a derivative, in code that is not ours
            return f"The model fails when a gradient is asked of it ({first_line(error)})"
        return NO_GRADIENT if gradient is None else gradient
