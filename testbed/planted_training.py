"""Trains the small classifier of a planted world from scratch."""

import numpy as np
import torch

from wherewhen_audit.demo import training
from wherewhen_audit.demo.network import PlantedNet
from wherewhen_audit.demo.scenes import Scenes
from wherewhen_audit.demo.world import World, class_names
from wherewhen_audit.models.videos import as_video


def train(world: World, scenes: Scenes, frames: np.ndarray, *, steps: int, seed: int) -> PlantedNet:
    torch.manual_seed(seed)
    return training.train(PlantedNet(class_names(world)), scenes, lambda index: as_video(frames[index]), steps)


@torch.no_grad()
def predict(network: PlantedNet, frames: np.ndarray, head: str = "verb") -> np.ndarray:
    batches = (frames[start : start + 32] for start in range(0, len(frames), 32))
    return torch.cat([network(as_video(batch))[head].argmax(1) for batch in batches]).numpy()
