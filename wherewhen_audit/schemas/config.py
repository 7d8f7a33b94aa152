"""A run's options, each declared once. Flags, config keys and what `confirm` remembers all follow from here."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from wherewhen_audit.schemas.model_card import SAMPLING_LIMITS

Topic = Literal["inputs", "plan", "hardware"]


@dataclass(frozen=True)
class Option:
    topic: Topic
    placeholder: str | None
    help: str
    text: Literal["path", "word", "exact"] = "exact"  # a path may start with ~, and a word's letter case is ignored
    also: str | None = None  # an earlier name, which still works and is the one that run.json stores


def _within_limits(name: str) -> Any:
    low, high = SAMPLING_LIMITS[name]
    return Field(default=None, ge=low, le=high)


_DATASETS = "epic, epic55, epic100, egtea, ssv2, kinetics, ucf101, hmdb51, filelist, folder or manifest."
_MODELS = "A published name (epic100-tsm, ...), a checkpoint, hf:ID_OR_DIR or FILE.py:FACTORY."


class RunConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    dataset: Annotated[str, Option("inputs", "NAME", _DATASETS, "word")]
    root: Annotated[str | None, Option("inputs", "DIR", "The folder that holds the videos.", "path")] = None
    annotations: Annotated[
        str | None, Option("inputs", "PATH", "The annotation file or folder. Default: sought in the root.", "path")
    ] = None
    split: Annotated[
        str | None, Option("inputs", "NAME", "The split to audit. Default: the dataset's labelled, held-out one.")
    ] = None
    model: Annotated[str | None, Option("inputs", "SPEC", _MODELS, "path")] = None
    classes: Annotated[
        str | None, Option("inputs", "FILE", "The model's class names, in the order of its outputs.", "path")
    ] = None
    num_frames: Annotated[
        int | None, Option("inputs", "T", "Frames per clip, where the model does not say.", also="frames")
    ] = _within_limits("num_frames")
    resize: Annotated[
        int | None, Option("inputs", "PX", "Short side after resizing, where the model does not say.")
    ] = _within_limits("resize")
    input_size: Annotated[
        int | None, Option("inputs", "PX", "Side of the centre crop, where the model does not say.", also="size")
    ] = _within_limits("input_size")

    out: Annotated[str | None, Option("plan", "RUN", "The run's folder or S3 URI. Default: runs/DATASET.", "path")] = (
        None
    )
    limit: Annotated[int | None, Option("plan", "N", "Audit only this many clips.")] = Field(default=None, ge=1)
    masks_per_class: Annotated[
        Annotated[int, Field(ge=0)] | Literal["all"],
        Option("plan", "N|all", "Clips to explain per class; 0 only screens.", "word"),
    ] = 20
    preset: Annotated[
        Literal["fast", "paper"], Option("plan", None, "How masks are optimised; paper takes 500 steps.", "word")
    ] = "fast"
    seed: Annotated[int, Option("plan", "N", "Seeds the order of clips and the masks.")] = Field(
        default=0, ge=0, lt=2**32
    )

    workers: Annotated[
        int | None,
        Option("hardware", "N", "Copies of the model; 0 runs it here, without Ray. Default: fitted to the hardware."),
    ] = Field(default=None, ge=0)
    gpus_per_worker: Annotated[float, Option("hardware", "SHARE", "0.5 puts two workers on each GPU.")] = Field(
        default=1.0, gt=0, le=1
    )
    batch_size: Annotated[int | None, Option("hardware", "N", "Clips per batch. Default: fitted to the model.")] = (
        Field(default=None, ge=1)
    )
    clip_timeout_seconds: Annotated[
        float | None, Option("hardware", "S", "A clip that takes longer is recorded as failed.")
    ] = Field(default=None, gt=0, allow_inf_nan=False)
    device: Annotated[Literal["auto", "cpu", "cuda"], Option("hardware", None, "Where the model runs.", "word")] = (
        "auto"
    )
    address: Annotated[
        str | None, Option("hardware", "RAY", "A Ray cluster to join. Default: a private Ray on this machine.")
    ] = None
    retry_failed: Annotated[bool, Option("hardware", None, "Try again the clips that failed before.")] = False

    @property
    def in_process(self) -> bool:
        return self.workers == 0

    def stored(self) -> dict[str, Any]:
        return {OPTIONS[name].also or name: value for name, value in self.model_dump().items()}


OPTIONS = {
    name: next(one for one in field.metadata if isinstance(one, Option))
    for name, field in RunConfig.model_fields.items()
}
# Every accepted spelling, and the option that it stands for.
OPTION_NAMES = {name: name for name in OPTIONS} | {option.also: name for name, option in OPTIONS.items() if option.also}


def options_about(topic: Topic) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.topic == topic]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
