"""What a user says about a model, beside the model itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from wherewhen_audit.models.adapter import InputForm, OutputForm
from wherewhen_audit.models.calls import Calls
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
    # Not an option. `load_model` hands on scores that keep the contract as they are, a sigmoid or an extra head too.
    keeps_scores: bool | None = None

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
    device: str = "cpu"  # as the option has it: where a network that fails on the CPU is tried next
    calls: Calls | None = None  # which count a function's, in the driver
    is_in_training: bool = False  # so the network is only called: it is not converted, moved or even hashed
