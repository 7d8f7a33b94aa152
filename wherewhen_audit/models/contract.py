"""What every loaded model does: RGB clips (B, 3, T, H, W) in [0, 1] in, logits by head out."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import ModelCard

Logits = dict[str, Tensor]


def as_heads(output: object) -> Logits:
    """A tensor is the head `action`, a pair is `verb` and `noun`, and a dict names its own heads."""
    heads: dict[str, object] = {}
    if isinstance(output, Tensor):
        heads = {"action": output}
    elif isinstance(output, Mapping):
        # Hugging Face models return a mapping with the one key `logits`.
        heads = {"action": output["logits"]} if list(output) == ["logits"] else dict(output)
    elif isinstance(output, tuple | list) and len(output) == 2:
        heads = {"verb": output[0], "noun": output[1]}
    logits = {head: value for head, value in heads.items() if isinstance(value, Tensor) and value.ndim == 2}
    if not logits or len(logits) != len(heads):
        found = {head: tuple(v.shape) if isinstance(v, Tensor) else type(v).__name__ for head, v in heads.items()}
        raise AuditError(
            f"The model returned {found or type(output).__name__}. It must return logits of shape (clips, classes): "
            "a tensor, a (verb, noun) pair, or a dict by head."
        )
    return logits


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
