"""The settings in an mmaction2 config. It is Python source, which is parsed and never run."""

import ast
import math
from dataclasses import replace
from typing import Any

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.advice import OWN_MODEL_ADVICE
from wherewhen_audit.models.sampling import PartialSampling

Step = dict[str, Any]

_SEVERAL_VIEWS = ("ThreeCrop", "TenCrop")
_HARMLESS = ("Init", "Decode", "FormatShape", "PackActionInputs", "Collect", "ToTensor", "Normalize")
_FOLLOWED = frozenset(["scale", "crop_size", "clip_len", "num_clips", "frame_interval", "sample_range"])
_DENSE_RANGE_FRAMES = 64


class MmactionConfig:
    def __init__(self, source: str, origin: str) -> None:
        self._origin, self._values = origin, dict[str, Any]()
        try:
            statements = ast.parse(source).body
        except (SyntaxError, ValueError):
            raise AuditError(f"The config in {origin} is not valid Python. {OWN_MODEL_ADVICE}") from None
        for statement in statements:
            if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
                self._values[target.id] = self._plain(statement.value)

    def find(self, key: str) -> Any:
        """In the model's settings, else in the pipeline that is followed, else anywhere."""
        places = (self._values.get("model"), self._pipeline(), self._values)
        return next((found for place in places if (found := _search(place, key)) is not None), None)

    def sampling(self, *, frames_are_given: bool) -> PartialSampling:
        stated = PartialSampling()
        for step in self._pipeline():
            kind = str(step.get("type"))
            for key in _FOLLOWED.intersection(step):
                if None in (step[key] if isinstance(step[key], list) else [step[key]]):
                    raise AuditError(
                        f"The config in {self._origin} computes the {key} of {kind}, and is never run. Write the "
                        f"number in its place. {OWN_MODEL_ADVICE}"
                    )
            if kind.endswith(("SampleFrames", "UniformSample")):
                stated = stated if frames_are_given else self._with_frames(stated, kind, step)
            elif kind == "Resize" and isinstance(scale := step.get("scale"), list):
                width, height = scale
                if step.get("keep_ratio", True):
                    stated = replace(stated, resize=min(side for side in scale if side > 0))
                else:
                    stated = replace(stated, resize=(height, width), input_size=(height, width), fit="squash")
            elif kind in ("CenterCrop", *_SEVERAL_VIEWS):
                size = step.get("crop_size")
                stated = replace(stated, input_size=(size[1], size[0]) if isinstance(size, list) else size)
            elif not kind.endswith(_HARMLESS) and (kind, step.get("flip_ratio")) != ("Flip", 0):
                raise AuditError(
                    f"The config in {self._origin} tests with the step {kind}, which is not built in. "
                    f"{OWN_MODEL_ADVICE}"
                )
        return stated

    def _with_frames(self, stated: PartialSampling, kind: str, step: Step) -> PartialSampling:
        length, clips = step.get("clip_len", 1), step.get("num_clips", 1)
        if kind == "DenseSampleFrames" and length == 1:
            stride = max(1, step.get("sample_range", _DENSE_RANGE_FRAMES) // clips)
            return replace(stated, num_frames=clips, frame_rule="dense_centred", frame_stride=stride)
        if kind == "SampleFrames" and length == 1:
            return replace(stated, num_frames=clips, frame_rule="segment_centres")
        if kind == "SampleFrames":
            stride = step.get("frame_interval", 1)
            return replace(stated, num_frames=length, frame_rule="dense_centred", frame_stride=stride)
        if kind.startswith("UniformSample"):
            return replace(stated, num_frames=length, frame_rule="segment_centres")
        raise AuditError(
            f"The config in {self._origin} chooses frames by {kind} with clip_len={length}, which no frame rule "
            "follows. Give the nearest with --frame-rule."
        )

    def _pipeline(self) -> list[Step]:
        """That for testing, unless it takes several crops and that for validation takes one, as an audit does."""
        found = []
        for stage in ("test", "val"):
            data = self._values.get(f"{stage}_dataloader") or _search(self._values.get("data"), stage)
            steps = _search(data, "pipeline") or self._values.get(f"{stage}_pipeline")
            found += [[step for step in steps if isinstance(step, dict)]] if isinstance(steps, list) else []
        single = (steps for steps in found if not any(step.get("type") in _SEVERAL_VIEWS for step in steps))
        return next(single, found[0] if found else [])

    def _plain(self, node: ast.expr) -> Any:
        """None for whatever would have to be computed."""
        match node:
            case ast.Call(func=ast.Name(id="dict"), keywords=keywords):
                merged: Step = {}
                for keyword in keywords:
                    value = self._plain(keyword.value)
                    merged |= {keyword.arg: value} if keyword.arg else value if isinstance(value, dict) else {}
                return merged
            case ast.Dict(keys=keys, values=values):
                return {str(self._plain(key)): self._plain(v) for key, v in zip(keys, values, strict=True) if key}
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._plain(item) for item in items]
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return -number
            case ast.Attribute(attr="inf"):
                return math.inf
            case ast.Name(id=name):
                return self._values.get(name)
        return node.value if isinstance(node, ast.Constant) else None


def _search(place: Any, key: str) -> Any:
    if isinstance(place, dict) and place.get(key) is not None:
        return place[key]
    inner = place.values() if isinstance(place, dict) else place if isinstance(place, list) else ()
    return next((found for value in inner if (found := _search(value, key)) is not None), None)
