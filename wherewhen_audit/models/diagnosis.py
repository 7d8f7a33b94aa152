"""Faults of a model that a few passes reveal. Clips go to the device where the model is."""

import torch
from torch import Tensor

from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.speedups.tuning import Scorer
from wherewhen_audit.text import first_line

GRADIENT_ADVICE = (
    "Remove torch.no_grad, detach and NumPy steps from its forward pass, or screen only with --masks-per-class 0."
)


def noise_clip(model: Classifier) -> Tensor:
    sampling = model.card.sampling
    shape = (1, 3, sampling.num_frames, sampling.input_size, sampling.input_size)
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def find_softmax_heads(model: Classifier, video: Tensor) -> list[str]:
    """The heads that give probabilities instead of logits."""
    return [
        head
        for head, values in model(_beside(model, video)).items()
        if (values >= 0).all() and (values.float().sum(1) - 1).abs().max() < max(1e-4, torch.finfo(values.dtype).eps)
    ]


def input_gradient(model: Classifier, video: Tensor) -> Tensor | str:
    """The gradient of the predictions' scores with respect to the clips, or the reason that there is none."""
    video = _beside(model, video).requires_grad_()
    try:
        with torch.enable_grad():
            score = torch.stack([values.amax(1) for values in Scorer(model)(video).values()]).sum()
            gradient = torch.autograd.grad(score, video, allow_unused=True)[0] if score.requires_grad else None
    except Exception as error:  # a NumPy step or an operation without a derivative, in code that is not ours
        return f"The model fails when a gradient is asked of it ({first_line(error)})"
    return "No gradient reaches the model's input" if gradient is None else gradient


@torch.no_grad()
def batch_dependence(model: Classifier, video: Tensor) -> float:
    """How far the first clip's logits move when other clips share its batch, as a share of their range."""
    video = _beside(model, video)
    alone, together = (torch.cat(list(Scorer(model)(clips).values()), 1)[0] for clips in (video[:1], video))
    return float((alone - together).abs().max() / (alone.max() - alone.min()).clamp(min=1e-6))


def _beside(model: Classifier, video: Tensor) -> Tensor:
    """A copy, which the model may change."""
    return video.to(next((parameter.device for parameter in model.parameters()), video.device), copy=True)
