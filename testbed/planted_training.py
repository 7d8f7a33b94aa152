"""Trains the small classifier of a planted world from scratch."""

import numpy as np
import torch
from torch.nn import functional

from wherewhen_audit.demo.network import PlantedNet
from wherewhen_audit.demo.scenes import Scenes
from wherewhen_audit.demo.world import World, class_names
from wherewhen_audit.models.videos import as_video

CLIPS_PER_STEP = 24


def train(world: World, scenes: Scenes, frames: np.ndarray, *, steps: int, seed: int) -> PlantedNet:
    torch.manual_seed(seed)
    network = PlantedNet(class_names(world))
    labels = {"verb": torch.from_numpy(scenes.verb), "noun": torch.from_numpy(scenes.noun)}
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, max_lr=0.012, total_steps=steps, pct_start=0.15)
    for batch in torch.randint(len(scenes), (steps, CLIPS_PER_STEP)):
        logits = network(as_video(frames[batch.numpy()]))
        loss = sum(functional.cross_entropy(logits[head], labels[head][batch], label_smoothing=0.02) for head in labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def predict(network: PlantedNet, frames: np.ndarray, head: str = "verb") -> np.ndarray:
    batches = (frames[start : start + 32] for start in range(0, len(frames), 32))
    return torch.cat([network(as_video(batch))[head].argmax(1) for batch in batches]).numpy()
