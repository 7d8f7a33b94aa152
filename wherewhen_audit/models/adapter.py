"""A network's output as the audit stores it: logits, under the audit's head names, with verbs and nouns summed."""

from collections.abc import Callable, Collection, Mapping, Sequence

import torch
import torch.fx
from torch import Tensor, nn

from wherewhen_audit.method.heads import Logits, as_heads

torch.fx.wrap("_audited")  # tracing, which folds batch norms, passes over it


class AuditedHeads(nn.Module):
    """`heads` names the network's own heads in order, and those in `softmax_heads` give probabilities.

    `part_indices["verb"][a]` is the verb of action `a`. A verb's logit is the logsumexp of its actions' logits, so its
    probability is the sum of theirs.
    """

    def __init__(
        self,
        network: nn.Module,
        heads: Sequence[str],
        softmax_heads: Collection[str],
        part_indices: Mapping[str, Sequence[int]],
    ) -> None:
        super().__init__()
        self.network = network
        self.heads = list(heads)
        self.softmax_heads = list(softmax_heads)
        self.parts = list(part_indices)
        for part, indices in part_indices.items():
            members = [[a for a, index in enumerate(indices) if index == wanted] for wanted in range(max(indices) + 1)]
            # One row of actions for each class, padded with -1.
            table = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in members], True, padding_value=-1)
            self.register_buffer(f"{part}_actions", table, persistent=False)

    def forward(self, video: Tensor) -> Logits:
        return self._adapt(self.network(video))

    @property
    def run_framewise_layers(self) -> Callable[[Tensor], Tensor]:
        """Present only if the network has it, so that a tuned network still shares work between copied frames."""
        return self.network.run_framewise_layers  # type: ignore[return-value]

    def run_temporal_layers(self, encoded: Tensor) -> Logits:
        return self._adapt(self.network.run_temporal_layers(encoded))  # type: ignore[operator]

    def _adapt(self, output: object) -> Logits:
        actions = {part: getattr(self, f"{part}_actions") for part in self.parts}
        return _audited(output, self.heads, self.softmax_heads, actions)


def _audited(output: object, heads: list[str], softmax_heads: list[str], actions: dict[str, Tensor]) -> Logits:
    logits = {head: values.float() for head, values in zip(heads, as_heads(output).values(), strict=True)}
    for head in softmax_heads:
        logits[head] = logits[head].clamp(min=torch.finfo(torch.float32).tiny).log()
    for part, table in actions.items():
        logits[part] = logits["action"][:, table].masked_fill(table < 0, -torch.inf).logsumexp(dim=2)
    return logits
