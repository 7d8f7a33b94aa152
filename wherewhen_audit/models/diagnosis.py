"""Faults of a model that a forward and a backward pass reveal."""

from dataclasses import dataclass

import torch
from torch import Tensor

from wherewhen_audit.models.classifier import Classifier

NO_GRADIENT = (
    "No gradient reaches the model's input, so masks cannot be optimised. Remove torch.no_grad, detach and NumPy "
    "steps from its forward pass, or screen only with --masks-per-class 0."
)


def noise_clip(model: Classifier) -> Tensor:
    sampling = model.card.sampling
    shape = (1, 3, sampling.num_frames, sampling.input_size, sampling.input_size)
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@dataclass(frozen=True)
class Diagnosis:
    softmax_heads: tuple[str, ...]  # those that give probabilities instead of logits
    gradient: Tensor | None  # of the predictions' scores with respect to the clips; None if the graph is cut


def diagnose(model: Classifier, video: Tensor) -> Diagnosis:
    with torch.no_grad():
        logits = model(video)
    softmax_heads = tuple(head for head, values in logits.items() if _are_probabilities(values.float()))
    return Diagnosis(softmax_heads, _gradient(model, video))


def _are_probabilities(values: Tensor) -> bool:
    return bool((values >= 0).all() and ((values.sum(1) - 1).abs() < 1e-4).all())


def _gradient(model: Classifier, video: Tensor) -> Tensor | None:
    video = video.clone().requires_grad_()
    try:
        with torch.enable_grad():
            score = torch.stack([values.amax(1) for values in model(video).values()]).sum()
            return torch.autograd.grad(score, video, allow_unused=True)[0]
    except RuntimeError:  # no graph at all, a NumPy step, or an operation without a derivative
        return None
