"""The model inside what a user hands over, and what any of its wrappers states about it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from torch import nn

from wherewhen_audit.models.families.onnx_file import OnnxNetwork, is_onnx_session
from wherewhen_audit.models.sampling import PartialSampling


def is_model(value: Any) -> bool:
    return (callable(value) and not isinstance(value, type)) or is_onnx_session(value)


@dataclass(frozen=True)
class Wrapped:
    layers: list[Any]  # from the outside in

    @classmethod
    def of(cls, model: Any, spec: str, layout: str) -> Self:
        """Each worker has one device, and does its own tuning, so what spreads or compiles a model is taken off."""
        if isinstance(model, torch.export.ExportedProgram):
            return cls([model, model.module()])
        if is_onnx_session(model):
            return cls([OnnxNetwork(model, spec, layout)])
        inner = dict(model.named_children()).get("_orig_mod") if isinstance(model, nn.Module) else None
        if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
            inner = model.module
        return cls([model] if inner is None else [model, *cls.of(inner, spec, layout).layers])

    @property
    def model(self) -> Any:
        return self.layers[-1]

    @property
    def is_plain_function(self) -> bool:
        return not isinstance(self.model, nn.Module | OnnxNetwork)

    @property
    def sampling(self) -> PartialSampling:
        return PartialSampling(**{field.name: self.attribute(field.name) for field in fields(PartialSampling)})

    def attribute(self, name: str) -> Any:
        value = next((found for layer in self.layers if (found := getattr(layer, name, None)) is not None), None)
        # A layer, a method or a switch may happen to be called `resize` or `fit`.
        return None if callable(value) or (name == "fit" and not isinstance(value, str)) else value

    def names_in_passing(self, class_counts: Mapping[str, int]) -> list[str] | None:
        return next(filter(None, (names_in_passing(layer, class_counts) for layer in self.layers)), None)


def names_in_passing(model: Any, class_counts: Mapping[str, int]) -> list[str] | None:
    """Those of transformers' `config.id2label`, or of `classes`, unless they are left from an earlier head."""
    listed = getattr(model, "classes", None)
    if isinstance(by_output := getattr(getattr(model, "config", None), "id2label", None), Mapping):
        listed = [by_output[key] for key in sorted(by_output, key=int)]
    if not isinstance(listed, list | tuple) or not all(isinstance(name, str) for name in listed):
        return None
    are_numbers = all(re.fullmatch(rf"\D*0*{output}", name) for output, name in enumerate(listed))  # as LABEL_0 is
    fits = list(class_counts.values()) == [len(listed)] == [len(set(listed))]
    return list(listed) if fits and not are_numbers else None
