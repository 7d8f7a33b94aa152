"""The options of `run`, `check` and `evaluate`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class RunConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    dataset: str
    root: str | None = None
    annotations: str | None = None
    split: str | None = None
    model: str | None = None
    out: str | None = None
    classes: str | None = None
    frames: int | None = Field(default=None, ge=2, le=128)
    resize: int | None = Field(default=None, ge=8, le=2048)
    size: int | None = Field(default=None, ge=8, le=1024)
    limit: int | None = Field(default=None, ge=1)
    masks_per_class: Annotated[int, Field(ge=0)] | Literal["all"] = 20
    preset: Literal["fast", "paper"] = "fast"
    seed: int = Field(default=0, ge=0, lt=2**32)
    workers: int | None = Field(default=None, ge=1)
    gpus_per_worker: float = Field(default=1.0, gt=0, le=1)
    batch_size: int | None = Field(default=None, ge=1)
    clip_timeout_seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    address: str | None = None
    retry_failed: bool = False
