"""Fits a linear layer on DINOv2's patches. A label (2 * parts, H, W) has each part, and then where each is known."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.models.segmenters.people import CELLS_PER_PATCH, Patches, parts_layer

TUNING_RECIPES = ("Cheese", "Coffee", "Hotdog")  # of GTEA. Nothing is fitted on the other four


@torch.no_grad()
def examples(labelled: Iterable[tuple[Tensor, Tensor]], patches: Patches) -> tuple[Tensor, Tensor]:
    features, targets = [], []
    for view, label in labelled:
        seen = patches(view[None])[0]
        cells = functional.adaptive_avg_pool2d(label, CELLS_PER_PATCH * seen.shape[1])
        by_patch = functional.pixel_unshuffle(cells, CELLS_PER_PATCH).flatten(1).T
        kept = torch.randperm(len(by_patch))[: len(by_patch) // 2]
        features.append(seen.flatten(1).T[kept])
        targets.append(by_patch[kept].unflatten(1, (-1, CELLS_PER_PATCH, CELLS_PER_PATCH)))
    return torch.cat(features), torch.cat(targets)


def fit(features: Tensor, targets: Tensor, part_weights: Sequence[float], weight_decay: float, file: Path) -> None:
    layer, (truths, known) = parts_layer(features.shape[1], len(part_weights)), targets.chunk(2, 1)
    weights = torch.tensor(part_weights).view(-1, 1, 1)
    optimiser = torch.optim.LBFGS(layer.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = layer[1](functional.linear(features, layer[0].weight.flatten(1), layer[0].bias)[..., None, None])
        total = functional.binary_cross_entropy_with_logits(logits, truths, known, pos_weight=weights)
        (total := total + weight_decay * layer[0].weight.square().sum() / logits[0].numel()).backward()
        return total

    optimiser.step(loss)
    np.savez_compressed(file, **{name: one.half().numpy() for name, one in layer.state_dict().items()})
    print(f"Fitted on {len(features):,} patches, and saved as {file}")
