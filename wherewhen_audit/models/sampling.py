"""Settles a model's input from what the user gives, what the model states, and the usual values."""

from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Literal, get_args

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.config import flag
from wherewhen_audit.schemas.model_card import AS_GIVEN, SAMPLING_LIMITS, Fit, FrameRule, Sampling, Size, as_size, sides


@dataclass(frozen=True)
class PartialSampling:
    """The fields of `Sampling`, with None for what is not known."""

    num_frames: int | None = None
    resize: Size | None = None
    input_size: Size | None = None
    frame_rule: FrameRule | Literal["as_given"] | None = None
    frame_stride: int | None = None
    antialias: bool | None = None
    fit: Fit | None = None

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
    # A network's `input_size` may well be a layer's width. What is not used is not judged.
    unused = {name: None for name in given.known() if name not in fixed and not _is_valid(source, name, stated)}
    given, stated = _checked(source, given), _checked(source, replace(stated, **unused))
    notes = []
    for name, value in given.known().items():
        own = getattr(stated, name)
        if own not in (None, value):
            if name in fixed:
                remedy = "Have the Dataset give that" if given.frame_rule == AS_GIVEN else "Leave the option out"
                raise AuditError(f"{source} was built for {flag(name)} {_text(own)}, not {_text(value)}. {remedy}.")
            notes.append(f"{flag(name)} {_text(value)} overrides the model's own {_text(own)}.")
    if given.frame_rule == AS_GIVEN:
        return _sampling(given.known()), []

    if given.frame_stride and not given.frame_rule and not (stated.frame_rule or "dense").startswith("dense"):
        stated = replace(stated, frame_rule=None)
    if given.fit == "crop" and isinstance(stated.resize, tuple):
        stated = replace(stated, resize=min(stated.resize))
    known = replace(stated, **given.known())
    if known.frame_stride and known.frame_rule is None:
        known = replace(known, frame_rule="dense_centred")
        notes.append(f"A frame stride of {known.frame_stride} means --frame-rule dense_centred, unless you give one.")
    elif known.frame_stride and not (known.frame_rule or "").startswith("dense"):
        notes.append(f"The frame stride is not used, since the frame rule {known.frame_rule} has none.")
    fit = known.fit or ("squash" if isinstance(known.resize, tuple) else "crop")
    margin = resize_per_crop if fit == "crop" else 1.0
    input_size = known.input_size or (_scaled(known.resize, 1 / margin) if known.resize else 224)
    resize = round(min(sides(input_size)) * margin) if fit == "crop" else input_size
    usual = {"num_frames": 8, "resize": resize, "input_size": input_size}
    values: dict[str, Any] = usual | known.known() | {"fit": fit}
    if fit != "crop" and not isinstance(values["resize"], tuple):  # the short side, in the shape of the crop
        values["resize"] = _scaled(input_size, values["resize"] / min(sides(input_size)))
    unstated = [name for name in usual if getattr(known, name) is None and (name != "resize" or fit == "crop")]
    if assumed := [f"{flag(name)} {_text(usual[name])}" for name in unstated]:
        notes.append(
            f"Assuming {' '.join(assumed)}, which the model does not state. Give the values it was tested with."
        )
    doubted = ["num_frames", "fit", "frame_rule", *(["input_size"] if known.resize is None else [])]
    guessed = tuple(name for name in doubted if getattr(known, name) is None)
    sampling = replace(_sampling(values), assumed=guessed)
    _require_consistent(source, sampling)
    return sampling, notes


def _sampling(values: dict[str, Any]) -> Sampling:
    fields = dict(values)
    for name, width_name in (("resize", "resize_width"), ("input_size", "input_width")):
        height, width = sides(values[name])
        fields |= {name: height, width_name: None if width == height else width}
    return Sampling(**fields)


def _require_consistent(source: str, sampling: Sampling) -> None:
    (height, width), (crop_height, crop_width) = sampling.resized_size, sampling.frame_size
    if sampling.fit == "crop" and height != width:
        raise AuditError(f"{source}: --fit crop keeps a frame's shape, so --resize takes one number, its short side.")
    if min(crop_height, crop_width) > height if sampling.fit == "crop" else crop_height > height or crop_width > width:
        raise AuditError(
            f"{source}: a crop of {_text(as_size(crop_height, crop_width))} px does not fit frames resized to "
            f"{_text(as_size(height, width))} px. Give a --resize that is at least --input-size."
        )
    if sampling.frame_rule.startswith("dense") and sampling.frame_stride is None:
        raise AuditError(f"{source}: the frame_rule {sampling.frame_rule!r} needs a frame_stride.")


def _is_valid(source: str, name: str, partial: PartialSampling) -> bool:
    try:
        _checked(source, PartialSampling(**{name: getattr(partial, name)}))
    except AuditError:
        return False
    return True


def _checked(source: str, partial: PartialSampling) -> PartialSampling:
    """With Python's own integers, since NumPy's are not JSON, and with a square's side instead of a pair."""
    values = partial.known()
    for name, (low, high) in SAMPLING_LIMITS.items():
        if name not in values:
            continue
        may_be_pair = name in ("resize", "input_size")
        is_pair = may_be_pair and isinstance(values[name], tuple | list) and len(values[name]) == 2
        numbers = values[name] if is_pair else [values[name]]
        if not all(isinstance(number, Integral) and low <= int(number) <= high for number in numbers):
            raise AuditError(
                f"{source}: {name} is {values[name]!r}. It must be one whole number from {low} to {high}"
                f"{', or a height and a width' * may_be_pair}."
            )
        values[name] = as_size(int(numbers[0]), int(numbers[-1]))
    for name, choices in {"frame_rule": get_args(FrameRule), "fit": get_args(Fit)}.items():
        if values.get(name, AS_GIVEN) not in (*choices, AS_GIVEN):
            raise AuditError(f"{source}: {name} is {values[name]!r}. It must be one of {', '.join(choices)}.")
    return PartialSampling(**values)


def _scaled(size: Size, factor: float) -> Size:
    return as_size(*(round(side * factor) for side in sides(size)))


def _text(value: object) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
