"""What every loaded model does: RGB clips (B, 3, T, H, W) in [0, 1] in, logits by head out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.modules import move
from wherewhen_audit.schemas.model_card import ModelCard

if TYPE_CHECKING:
    from wherewhen_audit.models.adapter import InputForm, OutputForm

Logits = dict[str, Tensor]


def head_keys(output: object) -> dict[str, Any]:
    """Where each head is in an output that keeps the contract. None stands for the whole output."""
    if isinstance(output, Mapping):
        # Hugging Face models return a mapping with the one key `logits`.
        return {"action": "logits"} if list(output) == ["logits"] else {key: key for key in output}
    if isinstance(output, tuple | list):
        return {"verb": 0, "noun": 1} if len(output) == 2 else {}
    return {"action": None}


def as_heads(output: Any) -> Logits:
    """A tensor is the head `action`, a pair is `verb` and `noun`, and a dict names its own heads."""
    heads = {head: output if key is None else output[key] for head, key in head_keys(output).items()}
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
        self.takes: InputForm | None = None  # what a built-in family applies itself
        self.own_names: Any = None  # the class names that a user's network carries
        self.names_may_be_reordered = False  # they are those of a network within it
        self.forms: tuple[InputForm, OutputForm] | None = None  # those that were found for a user's network
        self.code_hashed: tuple[str, ...] = ()  # what else its card's hash is made of
        self.states_preprocessing = False  # its fit and colours are its publisher's word
        self.takes_any_length = False
        self.is_reentrant = False  # several threads may call it at once
        self.runs_on = torch.device("cpu")  # for a network that holds no tensor to tell it by

    def forward(self, video: Tensor) -> Logits:
        return as_heads(self.network(video))

    @property
    def runs_as_it_is(self) -> bool:
        return bool(self.forms and self.forms[0].runs_as_it_is)

    def moved_to(self, device: torch.device) -> "Classifier":
        move(self, device)
        self.runs_on = device
        return self
