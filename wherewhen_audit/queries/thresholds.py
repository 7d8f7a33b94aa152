"""The parameters of a verdict. They apply when a run is read, so changing one needs no rerun."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.cue_records import MIN_CUE_EFFECT


class Thresholds(BaseModel):
    """`docs/verdicts.md` explains each one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    appearance_at: float = Field(0.7, gt=0, le=1)
    motion_at: float = Field(0.3, ge=0, lt=1)
    false_discovery_rate: float = Field(0.05, gt=0, le=0.5)
    min_clips: int = Field(10, ge=2, le=10**9)
    min_groups: int = Field(5, ge=2, le=10**9)
    min_learned: float = Field(0.1, ge=0, le=1)
    min_confirm_groups: int = Field(3, ge=2, le=10**9)
    min_cue_effect: float = Field(MIN_CUE_EFFECT, ge=0.1, le=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.motion_at >= self.appearance_at:
            raise ValueError(f"motion_at ({self.motion_at}) must be below appearance_at ({self.appearance_at})")
        return self


def read_thresholds(values: Mapping[str, Any]) -> Thresholds:
    for name in values:
        if name not in Thresholds.model_fields:
            raise AuditError(f"There is no threshold {name!r}. Choose from: {', '.join(Thresholds.model_fields)}.")
    try:
        return Thresholds(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        subject = f"Threshold {problem['loc'][0]}={problem['input']}" if problem["loc"] else "Thresholds"
        raise AuditError(f"{subject}: {problem['msg'].removeprefix('Value error, ')}.") from None
