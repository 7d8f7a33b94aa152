"""One shape for whatever a classifier returns: logits by head."""

from collections.abc import Iterable, Mapping

from torch import Tensor

from wherewhen_audit.errors import AuditError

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


def appearance_head(heads: Iterable[str]) -> str:
    """The head that appearance curves track."""
    return _preferred(list(heads), "noun")


def motion_head(heads: Iterable[str]) -> str:
    """The head that motion curves track."""
    return _preferred(list(heads), "verb")


def _preferred(heads: list[str], first_choice: str) -> str:
    return next((head for head in (first_choice, "action") if head in heads), heads[0])
