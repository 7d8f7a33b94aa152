"""Trains the small classifier of a planted world."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.demo.network import PlantedNet
from wherewhen_audit.demo.scenes import Scenes

CLIPS_PER_STEP = 24


def train(
    network: PlantedNet,
    scenes: Scenes,
    video_of: Callable[[int], Tensor],
    steps: int,
    after_step: Callable[[], None] = lambda: None,
) -> PlantedNet:
    """Draws on torch's random state."""
    network.train()
    labels = {"verb": torch.from_numpy(scenes.verb), "noun": torch.from_numpy(scenes.noun)}
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, max_lr=0.012, total_steps=steps, pct_start=0.15)
    for batch in torch.randint(len(scenes), (steps, CLIPS_PER_STEP)):
        logits = network(torch.stack([video_of(index) for index in batch.tolist()]))
        losses = [functional.cross_entropy(logits[head], labels[head][batch], label_smoothing=0.02) for head in labels]
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()
        optimiser.step()
        schedule.step()
        after_step()
    return network.eval()
