"""Verb and noun scores for a model that scores only their combinations."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from wherewhen_audit.method.heads import Logits, as_heads


class SummedHeads(nn.Module):
    """Gives a one-head network's logits under the name `head`, and a further head for each entry of `part_indices`.

    `part_indices["verb"][a]` is the verb of action `a`. A verb's logit is the logsumexp of its actions' logits, so its
    probability is the sum of theirs.
    """

    def __init__(self, network: nn.Module, head: str, part_indices: Mapping[str, Sequence[int]]) -> None:
        super().__init__()
        self.network = network
        self.head = head
        self.parts = list(part_indices)
        for part, indices in part_indices.items():
            members = [[a for a, index in enumerate(indices) if index == wanted] for wanted in range(max(indices) + 1)]
            # One row of actions for each class, padded with -1.
            table = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in members], True, padding_value=-1)
            self.register_buffer(f"{part}_actions", table, persistent=False)

    def forward(self, video: Tensor) -> Logits:
        (logits,) = as_heads(self.network(video)).values()
        heads = {self.head: logits}
        for part in self.parts:
            actions = self.get_buffer(f"{part}_actions")
            heads[part] = logits.float()[:, actions].masked_fill(actions < 0, -torch.inf).logsumexp(dim=2)
        return heads
