"""Which of a network's outputs are class scores, and along which axes. What is in doubt is asked for by name."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Reading
from wherewhen_audit.models.contract import head_keys
from wherewhen_audit.models.given import GivenForm
from wherewhen_audit.models.named_answers import NoScoresError
from wherewhen_audit.text import first_few

# Steps of a computation that leave a probability a probability.
_RESHAPING = ("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "Select", "Slice", "Mean", "Clone", "ToCopy")
# Names under which models return what is not a class score.
_NOT_A_HEAD = re.compile(r"(.*_)?(feat(ure)?|emb(ed(ding)?)?|hidden(_state)?|latent|attn|attention|loss|aux)s?(_.*)?")


class RowsError(AuditError):
    """The output does not have a row for each clip."""


@dataclass
class OutputReader:
    given: GivenForm
    num_frames: int
    class_counts: Mapping[str, int]  # by head, of the names that are known; a plain list of names is under ""
    labelled_heads: Sequence[str]
    with_graph: Callable[[], Any]  # the same output again, with the record of how it was computed, if there is one
    notes: list[str] = field(default_factory=list)

    def readings(self, output: Any, clips: int) -> dict[str, Reading]:
        """Their `kind` is still to be found."""
        keys = self._given_keys(output) if self.given.heads else self._likely_keys(output)
        return {
            head: self._reading(head, key, output if key is None else output[key], clips) for head, key in keys.items()
        }

    def _given_keys(self, output: Any) -> dict[str, Any]:
        tensors = _tensors(output)
        by_name = {str(key): key for key in tensors} | dict(zip(getattr(output, "_fields", ()), tensors, strict=False))
        for key in (self.given.heads or {}).values():
            if key not in by_name:
                raise AuditError(f"--heads names the output {key}, but the model returned {_described(output)}.")
        return {head: by_name[key] for head, key in (self.given.heads or {}).items()}

    def _likely_keys(self, output: Any) -> dict[str, Any]:
        tensors = _tensors(output)
        if isinstance(output, Tensor):
            return {"action": None}
        if self.given.keeps_scores and keeps_contract(output):
            return head_keys(output)
        keys = self._keys_by_name(tensors) if isinstance(output, Mapping) else self._keys_by_position(output, tensors)
        if len(keys) > 1 and "" in self.class_counts:  # one list of names is for one head
            keys = {head: key for head, key in keys.items() if self._fits_the_names(tensors[key])}
            keys = keys if len(keys) == 1 else {}
        if not tensors:
            raise NoScoresError(
                f"The model returned {_described(output)}. It must return class scores, or a name for each clip. "
                "A module's scores are tensors; to return arrays, give a plain function."
            )
        if not keys:
            raise AuditError(
                f"The model returned {_described(output)}. Say which are class scores with --heads, as in --heads "
                f"{next(iter(tensors))}."
            )
        if len(keys) > 1 and (named := {head: key for head, key in keys.items() if self._is_expected(head)}):
            # A verb's noun is a head even without labels. Another output without names or labels may be anything.
            doubtful = [head for head in keys if head not in named and head not in ("verb", "noun", "action")]
            keys = {head: key for head, key in keys.items() if head not in doubtful}
        if ignored := [str(key) for key in tensors if key not in keys.values()]:
            self.notes.append(
                f"Taking the model's output {first_few(map(str, keys.values()))} as class scores, and ignoring "
                f"{first_few(ignored)}. To choose others, give --heads."
            )
        return keys

    def _is_expected(self, head: str) -> bool:
        return head in self.class_counts or head in self.labelled_heads

    def _fits_the_names(self, values: Tensor) -> bool:
        count = self.class_counts.get("")
        return count is None or count in values.shape[1:] or (count == 2 and values.squeeze().ndim < 2)

    def _keys_by_name(self, tensors: dict[Any, Tensor]) -> dict[str, Any]:
        if "logits" in tensors and not any(
            key in ("action", "verb", "noun") or self._is_expected(key) for key in tensors if key != "logits"
        ):
            return {"action": "logits"}
        return {key: key for key in tensors if self._is_expected(key) or not _NOT_A_HEAD.fullmatch(str(key).lower())}

    def _keys_by_position(self, output: Any, tensors: dict[Any, Tensor]) -> dict[str, Any]:
        if "logits" in getattr(output, "_fields", ()):
            return {"action": output._fields.index("logits")}
        is_pair = list(tensors) == [0, 1] and len(output) == 2
        if is_pair and self._is_expected("noun"):
            return {"verb": 0, "noun": 1}
        candidates = [key for key, values in tensors.items() if self._fits_the_names(values)]
        if len(candidates) > 1:
            computed = _tensors(self.with_graph())
            candidates = [key for key in candidates if not any(_feeds(computed[key], one) for one in computed.values())]
        if len(candidates) == 1:
            return {"action": candidates[0]}
        if is_pair and "" not in self.class_counts and "action" not in self.labelled_heads:
            self.notes.append("Taking the model's two outputs as a verb and a noun. If they are not, give --heads.")
            return {"verb": 0, "noun": 1}
        return {}

    def _reading(self, head: str, key: Any, values: Tensor, clips: int) -> Reading:
        rows, frame_axis = values.shape[0] if values.ndim else 1, None
        if rows == clips or (clips == 1 and values.ndim == 1):
            shape = [size for size in values.shape[rows == clips :] if size > 1]
        elif rows == clips * self.num_frames:
            shape, frame_axis = [self.num_frames, *([size for size in values.shape[1:] if size > 1] or [1])], 1
        else:
            shape = []
        if len(shape) > 2 or not (shape or values.numel() == clips) or not values.is_floating_point():
            raise RowsError(
                f"For {clips} clip{'s' * (clips > 1)}, the model returned {head} scores of shape {tuple(values.shape)} "
                f"and type {values.dtype}. It must return floats of shape (clips, classes), or those for each frame, "
                "or a class name for each clip."
            )
        count = self.class_counts.get(head) or self.class_counts.get("")
        if len(shape) == 1 and (self.given.frame_axis or (count == 2 and shape[0] == self.num_frames > 2)):
            shape, frame_axis = [shape[0], 1], 1  # one logit for each frame
        reading = Reading(key, tuple(shape or [1]))
        if len(shape) < 2:
            return reading
        frame_axis = frame_axis or self.given.frame_axis or self._frame_axis(head, shape, count)
        if not self.given.over_frames:
            self.notes.append(
                f"The model gives {head} scores for each frame. Their mean is taken; if you use the last or the "
                "highest, give --over-frames."
            )
        return replace(reading, frame_axis=frame_axis, over_frames=self.given.over_frames or "mean")

    def _frame_axis(self, head: str, shape: list[int], class_count: int | None) -> int:
        first, second = shape
        if class_count in shape and first != second:
            return 1 if second == class_count else 2
        if class_count is None and self.num_frames in shape and first != second:
            return 1 if first == self.num_frames else 2
        raise AuditError(
            f"The model's {head} scores have the shape (clips, {first}, {second}). If they are for each frame, say "
            "which axis is time with --frame-axis 1 or 2. If they are not class scores, give --heads."
        )


def keeps_contract(output: Any) -> bool:
    values = [output if key is None else output[key] for key in head_keys(output).values()]
    return bool(values) and all(isinstance(one, Tensor) and one.ndim == 2 and one.shape[1] > 1 for one in values)


def last_step(values: Tensor) -> str:
    """The name of the operation that made these values, apart from reshaping and averaging. Empty if unknown."""
    return step.name() if (step := _last_step(values)) else ""


def _last_step(values: Tensor) -> Any:
    step = values.grad_fn
    while step is not None and step.name().startswith(_RESHAPING):
        step = step.next_functions[0][0]
    return step


def is_from_a_linear_layer(values: Tensor) -> bool:
    return last_step(values).startswith(("Addmm", "Mm", "Mv", "Convolution"))


def _feeds(values: Tensor, other: Tensor) -> bool:
    """Whether `values` are features: a layer computes `other` from them. A verb's logits may feed the noun's."""
    return is_from_a_linear_layer(other) and not is_from_a_linear_layer(values) and values.grad_fn in _steps(other)


def _steps(values: Tensor) -> Iterator[object]:
    waiting, seen = [_last_step(values)], set()
    while waiting:
        step = waiting.pop()
        for earlier, _ in step.next_functions if step else ():
            if earlier is not None and earlier not in seen:
                seen.add(earlier)
                waiting.append(earlier)
                yield earlier


def _tensors(output: Any) -> dict[Any, Tensor]:
    if isinstance(output, Tensor):
        return {None: output}
    entries = (
        output.items() if isinstance(output, Mapping) else enumerate(output if isinstance(output, tuple | list) else ())
    )
    return {key: value for key, value in entries if isinstance(value, Tensor)}


def _described(output: Any) -> str:
    shapes = [f"{'a tensor' if key is None else key} {tuple(value.shape)}" for key, value in _tensors(output).items()]
    return ", ".join(shapes) or f"a {type(output).__name__}"
