"""The interface that every loaded model has."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from wherewhen_audit.method.heads import Logits, as_heads
from wherewhen_audit.schemas.model_card import ModelCard


class Classifier(nn.Module):
    """Maps RGB clips (B, 3, T, H, W) in [0, 1] to logits by head. `network` does its own normalisation.

    `notes` says what had to be assumed because the model does not state it.
    """

    def __init__(self, network: nn.Module, card: ModelCard, notes: Sequence[str] = ()) -> None:
        super().__init__()
        self.network = network
        self.card = card
        self.notes = tuple(notes)
        # A user's model also has code, which its card's hash covers and this one does not.
        self.code: dict[Path, bytes] = {}
        self.tensors_sha256 = card.weights_sha256

    def forward(self, video: Tensor) -> Logits:
        return as_heads(self.network(video))

    def moved_to(self, device: torch.device) -> "Classifier":
        """Unlike `to`, this also moves tensors that were never registered, such as a mean to subtract."""
        for module in self.modules():
            vars(module).update({name: v.to(device) for name, v in vars(module).items() if isinstance(v, Tensor)})
        return self.to(device)
