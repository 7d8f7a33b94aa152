"""What a user says about a model, beside the model itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from wherewhen_audit.models.adapter import InputForm, OutputForm
from wherewhen_audit.models.sampling import PartialSampling

ClassNames = Sequence[str] | Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class GivenForm:
    """The run's options of the same names."""

    layout: str | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    channels: str | None = None
    pathways: tuple[int, ...] | tuple[tuple[int, ...], ...] | None = None  # each one's step, or its frames
    output: str | None = None
    heads: Mapping[str, str] | None = None
    frame_axis: int | None = None
    over_frames: str | None = None
    batch_size: int | None = None
    # Not an option: the model is fed and read as release 4ecd8ae did it, where that could.
    as_released: bool | None = None

    def known(self) -> dict[str, Any]:
        return {one.name: value for one in fields(self) if (value := getattr(self, one.name)) is not None}


@dataclass(frozen=True)
class Given:
    sampling: PartialSampling = field(default_factory=PartialSampling)
    form: GivenForm = field(default_factory=GivenForm)
    class_names: ClassNames | None = None
    names_origin: str = "class_names"  # for messages
    dataset_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the dataset's classes, by head
    forms: tuple[InputForm, OutputForm] | None = None  # those that the driver found, which a worker takes over
