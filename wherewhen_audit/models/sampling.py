"""Settles a model's input from what the user gives, what the model states, and the usual values."""

from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, get_args

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.config import flag
from wherewhen_audit.schemas.model_card import SAMPLING_LIMITS, FrameRule, Sampling


@dataclass(frozen=True)
class PartialSampling:
    """The fields of `Sampling`, with None for what is not known."""

    num_frames: int | None = None
    resize: int | None = None
    input_size: int | None = None
    frame_rule: FrameRule | None = None
    frame_stride: int | None = None
    antialias: bool | None = None

    def known(self) -> dict[str, Any]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}


def settle_sampling(
    source: str,
    given: PartialSampling,
    stated: PartialSampling,
    *,
    fixed: tuple[str, ...] = (),
    resize_per_crop: float = 1.0,
) -> tuple[Sampling, list[str]]:
    """The sampling, and a note on whatever was assumed or overridden. The weights determine the `fixed` fields."""
    _check_values(source, stated.known() | given.known())
    notes = []
    for name, value in given.known().items():
        own = getattr(stated, name)
        if own not in (None, value):
            if name in fixed:
                raise AuditError(f"{source} was built for {flag(name)} {own}, not {value}. Leave the option out.")
            notes.append(f"{flag(name)} {value} overrides the model's own {own}.")

    known = replace(stated, **given.known())
    input_size = known.input_size or (round(known.resize / resize_per_crop) if known.resize else 224)
    usual = {"num_frames": 8, "resize": round(input_size * resize_per_crop), "input_size": input_size}
    values: dict[str, Any] = usual | known.known()
    values |= {name: int(values[name]) for name in SAMPLING_LIMITS if name in values}  # NumPy's integers are not JSON
    sampling = Sampling(**values)
    if assumed := [f"{flag(name)} {value}" for name, value in usual.items() if getattr(known, name) is None]:
        notes.append(
            f"Assuming {' '.join(assumed)}, which the model does not state. Give the values it was tested with."
        )
    if sampling.input_size > sampling.resize:
        raise AuditError(
            f"{source}: a crop of {sampling.input_size} px does not fit frames resized to {sampling.resize} px. "
            "Give a --resize that is at least --input-size."
        )
    return sampling, notes


def _check_values(source: str, values: dict[str, Any]) -> None:
    for name, (low, high) in SAMPLING_LIMITS.items():
        value = values.get(name, low)
        if not isinstance(value, Integral) or not low <= int(value) <= high:
            raise AuditError(f"{source}: {name} is {value!r}. It must be one whole number from {low} to {high}.")
    rule = values.get("frame_rule", "segment_centres")
    if rule not in get_args(FrameRule):
        raise AuditError(f"{source}: frame_rule is {rule!r}. It must be one of {', '.join(get_args(FrameRule))}.")
    if rule.startswith("dense") and "frame_stride" not in values:
        raise AuditError(f"{source}: the frame_rule {rule!r} needs a frame_stride.")
