"""Pieces that several of the loaders' errors share."""

from collections.abc import Iterable

OWN_MODEL_ADVICE = "For any other network, build it in a Python file and give --model FILE.py:FACTORY."
CLASSES_ADVICE = "Give --classes FILE with the model's class names in the order of its outputs."


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def first_few(items: Iterable[str]) -> str:
    listed = list(items)
    return ", ".join(listed[:3] + ["..."] * (len(listed) > 3))
