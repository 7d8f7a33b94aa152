"""Faults of a model that a few passes reveal. `run`, `check` and `explain` all ask here."""

from functools import cached_property

import torch
from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import device_of
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.models.videos import noise_video
from wherewhen_audit.text import first_line

NO_GRADIENT = "No gradient reaches the model's input"

_MOST_BATCH_DEPENDENCE = 0.01


def gradient_error(fault: str) -> AuditError:
    return AuditError(
        f"{fault}, so masks cannot be optimised. Remove torch.no_grad, detach and NumPy steps from its forward pass, "
        "or screen only with --masks-per-class 0."
    )


class Diagnosis:
    """Of a model on these clips, or else on noise. Each answer costs passes only when it is asked for."""

    def __init__(self, model: Classifier, video: Tensor | None = None) -> None:
        self._model = model
        self._video = noise_video(model.card.sampling).to(device_of(model)) if video is None else video

    @cached_property
    def softmax_heads(self) -> tuple[str, ...]:
        """The heads that give probabilities instead of logits."""
        with torch.no_grad():
            outputs = self._model(self._video.clone())  # not a Scorer's, since their own precision matters
        return tuple(
            head
            for head, values in outputs.items()
            if (values >= 0).all()
            and (values.float().sum(1) - 1).abs().max() < max(1e-4, torch.finfo(values.dtype).eps)
        )

    @cached_property
    def batch_dependence(self) -> float:
        """How far the first clip's logits move when it is scored again beside the others, as a share of their range."""
        with torch.no_grad():
            batches = (self._video[:1], self._video)
            alone, together = (torch.cat(list(Scorer(self._model)(clips).values()), 1)[0] for clips in batches)
        return float((alone - together).abs().max() / (alone.max() - alone.min()).clamp(min=1e-6))

    @property
    def is_repeatable(self) -> bool:
        return not self.batch_dependence > _MOST_BATCH_DEPENDENCE  # NaN is another fault

    @property
    def gradient_fault(self) -> str | None:
        if isinstance(self._gradient, str):
            return self._gradient
        if not self._gradient.isfinite().all():
            return "The gradient at the model's input is not finite"
        return None if self._gradient.any() else "The gradient at the model's input is zero everywhere"

    def require_gradient(self) -> None:
        """Refuses only a model that has none: one clip's may be zero or not finite where the next one's is fine."""
        if isinstance(self._gradient, str):
            raise gradient_error(self._gradient)

    @cached_property
    def _gradient(self) -> Tensor | str:
        """Of the first clip's predicted scores with respect to that clip, or the reason that there is none."""
        video = self._video[:1].clone().requires_grad_()
        try:
            with torch.enable_grad():
                score = torch.stack([values.amax(1) for values in Scorer(self._model)(video).values()]).sum()
                gradient = torch.autograd.grad(score, video, allow_unused=True)[0] if score.requires_grad else None
        except Exception as error:  # a NumPy step or an operation without a derivative, in code that is not ours
            return f"The model fails when a gradient is asked of it ({first_line(error)})"
        return NO_GRADIENT if gradient is None else gradient
