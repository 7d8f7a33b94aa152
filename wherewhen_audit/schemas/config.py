"""A run's options, each declared once. Flags and config keys follow from here."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from wherewhen_audit.schemas.cue_records import FIRST_CUE_CLIPS, MIN_CUE_EFFECT, MOST_CUE_CLIPS, USUAL_CUE_CLIPS
from wherewhen_audit.schemas.model_card import SAMPLING_LIMITS, Fit, FrameRule
from wherewhen_audit.schemas.option_values import (
    Box,
    ClassNames,
    ClipIds,
    Device,
    Edits,
    Heads,
    InputSize,
    ItemKeys,
    Layout,
    Mean,
    Names,
    Pathways,
    Resize,
    Std,
)
from wherewhen_audit.schemas.run_record import RunKind
from wherewhen_audit.schemas.segments import AUTO

Topic = Literal["data", "items", "model", "plan", "hardware", "scan"]


@dataclass(frozen=True)
class Option:
    topic: Topic
    placeholder: str | None
    help: str
    text: Literal["path", "word", "exact"] = "exact"  # a path may start with ~, and a word's letter case is ignored
    also: str | None = None  # a shorter name


def _within_limits(name: str) -> Any:
    low, high = SAMPLING_LIMITS[name]
    return Field(default=None, ge=low, le=high)


DEFAULT_ENCODER = "facebook/dinov2-small"
_DATASETS = "epic, epic55, epic100, egtea, ssv2, kinetics, ucf101, hmdb51, filelist, folder or manifest."
_MODELS = "A published name (epic100-tsm, ...), a checkpoint, FILE.onnx, hf:ID, torchvision:NAME or FILE.py:FACTORY."


class RunConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    dataset: Annotated[str, Option("data", "NAME", _DATASETS, "word")]
    root: Annotated[str | None, Option("data", "DIR", "The folder that holds the videos.", "path")] = None
    annotations: Annotated[
        str | None, Option("data", "PATH", "The annotation file or folder. Default: sought in the root.", "path")
    ] = None
    split: Annotated[
        str | None, Option("data", "NAME", "The split to audit. Default: the dataset's labelled, held-out one.")
    ] = None
    groups_from: Annotated[
        str | None, Option("data", "SCAN", "Take source groups, and which clips have leaked, from this scan.", "path")
    ] = None
    item_keys: Annotated[ItemKeys | None, Option("items", None, "Where a Dataset's item has each part.")] = None
    encoder: Annotated[
        str | None,
        Option("scan", "ID_OR_DIR", f"An image encoder of transformers. Default: {DEFAULT_ENCODER}.", "path"),
    ] = None
    model: Annotated[str | None, Option("model", "SPEC", _MODELS, "path")] = None
    classes: Annotated[
        str | None, Option("model", "FILE", "The model's class names, in the order of its outputs.", "path")
    ] = None
    num_frames: Annotated[
        int | None, Option("model", "T", "Frames per clip, where the model does not say.", also="frames")
    ] = _within_limits("num_frames")
    resize: Annotated[
        Resize | None, Option("model", "PX", "Size after resizing, as --fit says, where the model does not say.")
    ] = None
    input_size: Annotated[
        InputSize | None,
        Option("model", "PX", "Side of the centre crop, or HEIGHTxWIDTH, where the model does not say.", also="size"),
    ] = None
    fit: Annotated[
        Fit | None, Option("model", None, "Whether a frame is cropped, squashed or padded to its size.", "word")
    ] = None
    frame_rule: Annotated[FrameRule | None, Option("model", "RULE", "How frames are chosen.", "word")] = None
    frame_stride: Annotated[int | None, Option("model", "N", "The step of a dense frame rule.")] = _within_limits(
        "frame_stride"
    )
    class_names: Annotated[
        ClassNames | None, Option("model", "A,B,...", "The class names themselves, instead of --classes.")
    ] = None
    layout: Annotated[Layout | None, Option("model", "AXES", "The order of a clip's axes, if not CTHW.")] = None
    mean: Annotated[Mean | None, Option("model", "R,G,B", "Subtracted from pixels in [0, 1].")] = None
    std: Annotated[Std | None, Option("model", "R,G,B", "Pixels are then divided by this.")] = None
    channels: Annotated[
        Literal["rgb", "bgr"] | None, Option("model", None, "The order of the colours that the model takes.", "word")
    ] = None
    pathways: Annotated[
        Pathways | None, Option("model", "N,N", "For a model that takes a list of clips: each one's step in time.")
    ] = None
    output: Annotated[
        Literal["logits", "softmax", "sigmoid"] | None, Option("model", None, "What the model's scores are.", "word")
    ] = None
    heads: Annotated[
        Heads | None, Option("model", "[HEAD=]KEY,...", "Which outputs are class scores, by name or position.")
    ] = None
    frame_axis: Annotated[int | None, Option("model", "1|2", "The axis of time, in scores for each frame.")] = Field(
        default=None, ge=1, le=2
    )
    over_frames: Annotated[
        Literal["mean", "last", "max"] | None, Option("model", None, "How frames' scores become a clip's.", "word")
    ] = None
    multi_label: Annotated[bool | None, Option("model", None, "A clip may have any number of labels.")] = None

    out: Annotated[
        str | None,
        Option("plan", "RUN", "The run's folder or S3 URI. Default: runs/DATASET, with -scan for a scan.", "path"),
    ] = None
    where: Annotated[
        str | None, Option("plan", "SQL", "Audit only the clips that meet this condition, such as: present.")
    ] = None
    limit: Annotated[int | None, Option("plan", "N", "Audit only this many clips.")] = Field(default=None, ge=1)
    masks_per_class: Annotated[
        Annotated[int, Field(ge=0)] | Literal["all"],
        Option("plan", "N|all", "Clips to explain per class; 0 for no masks.", "word"),
    ] = 20
    mask_clips: Annotated[
        ClipIds | None,
        Option("plan", "ID,...|FILE|RUN", "Explain just these clips, or those that another run has explained.", "path"),
    ] = None
    skip_cues: Annotated[bool, Option("plan", None, "Do not test cues by editing clips.")] = False
    cue_clips: Annotated[
        int, Option("plan", "N", "The most clips that an undecided cue is added to, and removed from.")
    ] = Field(default=USUAL_CUE_CLIPS, ge=FIRST_CUE_CLIPS // 2, le=MOST_CUE_CLIPS)
    rule_out_below: Annotated[
        float, Option("plan", "SHARE", "A cue is tried until it is proven, or is shown to cost less than this.")
    ] = Field(default=MIN_CUE_EFFECT, ge=0.1, le=1)
    segmenter: Annotated[
        str,
        Option(
            "plan", "auto|motion|ID_OR_DIR", "What parts the actor from the scene; motion needs no download.", "path"
        ),
    ] = AUTO
    visor: Annotated[
        str | None, Option("plan", "DIR", "Take hands and objects from EPIC's VISOR interpolations in it.", "path")
    ] = None
    phrases: Annotated[
        str | None, Option("plan", "FILE", "Your own names for backgrounds and objects, one a line.", "path")
    ] = None
    suspect_box: Annotated[
        Box | None, Option("plan", "L,T,R,B", "Test what is in this box, given as shares of the model's frame.")
    ] = None
    suspect_picture: Annotated[
        str | None, Option("plan", "FILE", "Test this picture, pasted into that box.", "path")
    ] = None
    suspect_edits: Annotated[
        Edits | None, Option("plan", "FILE.py", "Test its functions add(video) and remove(video).", "path")
    ] = None
    withdraw: Annotated[
        Names | None, Option("plan", "NAME,...", "Take these suspects out of the run, by name or cue_id.")
    ] = None
    cues_from: Annotated[
        str | None, Option("plan", "RUN", "Also test that run's proven cues, for compare --shortcuts.", "path")
    ] = None
    preset: Annotated[
        Literal["fast", "paper"], Option("plan", None, "How masks are optimised; paper takes 500 steps.", "word")
    ] = "fast"
    precision: Annotated[
        Literal["auto", "float32", "bfloat16", "float16"] | None,
        Option(
            "plan", None, "Of the stored scores; auto lowers it after a check. Default: the run's, or float32.", "word"
        ),
    ] = None
    seed: Annotated[int, Option("plan", "N", "Seeds the order of clips and the masks.")] = Field(
        default=0, ge=0, lt=2**32
    )

    workers: Annotated[
        int | None,
        Option("hardware", "N", "Copies of the model; 0 runs it here, without Ray. Default: fitted to the hardware."),
    ] = Field(default=None, ge=0)
    readers: Annotated[
        int | None,
        Option("hardware", "N", "With --workers 0: the most processes that read clips. Default: one a core."),
    ] = Field(default=None, ge=0, le=256)
    gpus_per_worker: Annotated[float, Option("hardware", "SHARE", "0.5 puts two workers on each GPU.")] = Field(
        default=1.0, gt=0, le=1
    )
    batch_size: Annotated[int | None, Option("hardware", "N", "Clips per batch. Default: fitted to the model.")] = (
        Field(default=None, ge=1)
    )
    max_calls: Annotated[
        int | None, Option("hardware", "N", "The most clips that a model which is a function is asked about in all.")
    ] = Field(default=None, ge=0)
    clip_timeout_seconds: Annotated[
        float | None, Option("hardware", "S", "A clip that takes longer is recorded as failed.")
    ] = Field(default=None, gt=0, allow_inf_nan=False)
    device: Annotated[Device, Option("hardware", "auto|cpu|cuda|cuda:N", "Where the model runs.", "word")] = "auto"
    address: Annotated[
        str | None, Option("hardware", "RAY", "A Ray cluster to join. Default: a private Ray on this machine.")
    ] = None
    retry_failed: Annotated[bool, Option("hardware", None, "Try again the clips that failed before.")] = False

    @property
    def in_process(self) -> bool:
        return self.workers == 0

    @property
    def wants_masks(self) -> bool:
        return self.mask_clips is not None or self.masks_per_class != 0

    def without_masks(self) -> "RunConfig":
        return self.model_copy(update={"masks_per_class": 0, "mask_clips": None})

    @property
    def run_location(self) -> str:
        return self.out or AUDIT.default_out(self.dataset)


OPTIONS = {
    name: next(one for one in declared.metadata if isinstance(one, Option))
    for name, declared in RunConfig.model_fields.items()
}
# Every accepted spelling, and the option that it stands for.
OPTION_NAMES = {name: name for name in OPTIONS} | {option.also: name for name, option in OPTIONS.items() if option.also}


def options_about(*topics: Topic) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.topic in topics]


@dataclass(frozen=True)
class OptionSet:
    """The options that a kind of run takes."""

    kind: RunKind
    flags: list[str]
    defaults: dict[str, Any] = field(default_factory=dict)
    out_suffix: str = ""

    def default_out(self, dataset: str) -> str:
        return f"runs/{dataset.lower()}{self.out_suffix}"


AUDIT = OptionSet("audit", options_about("data", "model", "plan", "hardware"))
SCAN = OptionSet(
    "scan",
    ["dataset", "root", "annotations", "split", "encoder", "out", "limit", *options_about("hardware")],
    {"encoder": DEFAULT_ENCODER},
    "-scan",
)
# These say how a torch Dataset's items are read.
DATASET_FORM_OPTIONS = ["class_names", "layout", "mean", "std", "channels", "item_keys"]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
