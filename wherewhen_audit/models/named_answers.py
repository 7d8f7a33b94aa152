"""A model that gives only class names. Its answers become logits that mark them, so every step can take them."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.labels import match_names
from wherewhen_audit.schemas.model_card import NO_CLASS
from wherewhen_audit.text import first_few

Answer = str | list[str] | None  # a list in a multi-label head; None where the model failed
NamesByHead = Mapping[str, Sequence[str]]

_MARK = 10.0


class NoScoresError(AuditError):
    """The output holds no tensor, and is not read as names either."""


def answers_by_head(output: Any) -> dict[str, list[Answer]]:
    """Empty unless it is made of names: a list of them, a (verbs, nouns) pair, a dict by head, or one such a clip."""
    if isinstance(output, str):  # for a batch of one
        return {"action": [output]}
    if isinstance(output, list) and output and all(isinstance(one, Mapping) for one in output):
        output = {head: [one.get(head) for one in output] for head in output[0]}
    elif isinstance(output, list) and output and all(isinstance(one, tuple) and len(one) == 2 for one in output):
        output = {"verb": [one[0] for one in output], "noun": [one[1] for one in output]}
    elif isinstance(output, tuple) and len(output) == 2 and all(isinstance(one, list | tuple) for one in output):
        output = {"verb": output[0], "noun": output[1]}
    heads = output if isinstance(output, Mapping) else {"action": output}
    if not all(isinstance(own, list | tuple) and all(map(_is_answer, own)) for own in heads.values()):
        return {}
    return {head: [sorted(one) if isinstance(one, set) else one for one in own] for head, own in heads.items()}


def classes_of(answers: Mapping[str, Sequence[Answer]], known: NamesByHead) -> dict[str, list[str]]:
    """For each head that answers, its classes among the `known` lists."""
    known, found = {head: names for head, names in known.items() if names}, {}
    for head, own in answers.items():
        said = [name for one in own for name in ([one] if isinstance(one, str) else one or ())]
        fitting = [names for names in known.values() if any(match_names([name], names) for name in said)]
        lists = [known[head]] if head in known and (len(answers) > 1 or known[head] in fitting) else fitting
        lists = list(known.values()) if len(known) == len(answers) == 1 else lists
        if len(lists) != 1:
            raise NoScoresError(
                f"The model answers with names, such as {first_few(map(repr, said))}. List all that it may give, as in "
                f"class_names={json.dumps({head: ['...']} if len(answers) > 1 else ['...'])}."
            )
        found[head] = [*(name for name in map(str, lists[0]) if name != NO_CLASS), NO_CLASS]
    return found


def marked(output: Any, classes: NamesByHead, clips: int, device: torch.device) -> dict[str, Tensor]:
    """Raises ValueError, so that a batch is tried again clip by clip."""
    answers = answers_by_head(output)
    if answers.keys() != classes.keys() or any(len(own) != clips for own in answers.values()):
        raise ValueError(f"for {clips} clips it returned {output!r:.200}, and not a name for each")
    logits = {head: torch.full((clips, len(names)), -_MARK, device="cpu") for head, names in classes.items()}
    for head, own in answers.items():
        for row, answer in zip(logits[head], own, strict=True):
            if answer is None:
                row[:] = torch.nan
            for name in [answer] if isinstance(answer, str) else answer or ():
                row[_place(name, tuple(classes[head]))] = _MARK
    return {head: values.to(device) for head, values in logits.items()}


@lru_cache(maxsize=4096)
def _place(answer: str, names: tuple[str, ...]) -> int:
    return names.index(match_names([answer], names).get(answer, NO_CLASS))


def _is_answer(value: Any) -> bool:
    if isinstance(value, list | set):
        return all(isinstance(name, str) for name in value)
    return value is None or isinstance(value, str)
