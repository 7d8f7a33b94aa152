"""What a step declares, and what it is handed.

Reading a run needs every step's table and must not wait for torch, so a step imports it inside its methods.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import frames_checksum
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord, settings_hash
from wherewhen_audit.schemas.tables import Row, StepTable
from wherewhen_audit.storage.run_folder import RunFolder

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from wherewhen_audit.cues.shot import Shot
    from wherewhen_audit.models.speedups.tuning import TunedModel
    from wherewhen_audit.pipeline.inputs.inputs import Inputs
    from wherewhen_audit.pipeline.progress import Progress
    from wherewhen_audit.queries.run import StoredRun

Settings = dict[str, Any]
Task = TypeVar("Task")
Model = Literal["classifier", "encoder", "segmenter"]
Measured = dict[tuple[str, int], dict[object, Any]]  # of the clips that a process has had lately, the oldest first

_MEASURED_BYTES = 256 * 2**20
_measured_lock = threading.Lock()


class RunState(Protocol):
    """The run, as a step sees it on the driver."""

    config: RunConfig
    inputs: Inputs
    folder: RunFolder
    record: RunRecord
    plan: list[Clip]
    progress: Progress

    def screened_clips(self) -> list[Clip]:
        """Those that are still present."""

    def stored_run(self) -> StoredRun:
        """What is committed so far, open for questions."""

    def keep_frames(self, clip_ids: Collection[str], *, alone: bool = False) -> None:
        """Gives these clips first claim on the cache: beside the others that have it, or `alone`."""

    def frames_of(self, clip: Clip) -> np.ndarray | None:
        """On the driver, through the cache. None if it cannot be read."""

    def supply(self, step: BatchStep[Task], items: list[Item[Task]]) -> None:
        """Completes these items of an earlier step, between two rounds of a later one."""


@dataclass(slots=True)
class Item(Generic[Task]):
    """What is batched, retried and resumed: a clip, a class's sample, or one cue on one clip."""

    clip: Clip
    task: Task  # what else the step must know of it
    keys: Row = field(default_factory=dict)  # the columns that name it: with an `item_id`, unless it is just the clip
    companions: tuple[Clip, ...] = ()  # other clips that it needs
    attempt: int = 0
    strikes: int = 0  # how often a process died or hung while it held this item
    losses: int = 0  # how often its node, or its decoded frames, were lost

    @property
    def item_id(self) -> str:
        return self.keys.get("item_id", self.clip.clip_id)

    @property
    def clips(self) -> tuple[Clip, ...]:
        return self.clip, *self.companions


@dataclass(frozen=True)
class Batch(Generic[Task]):
    items: Sequence[Item[Task]]
    frames: Mapping[str, np.ndarray]  # (T, H, W, 3), by clip id
    measured: Measured
    known: Sequence[Row]  # for each item, the columns that came with its frames
    # `feed` has none of these.
    loaded: TunedModel | None = None
    fed: Any = None
    networks: Any = None  # what the step has loaded

    @property
    def model(self) -> TunedModel:
        assert self.loaded is not None, "the step must declare the model that it uses"
        return self.loaded

    @cached_property
    def video(self) -> Tensor:
        """The items' own clips, (B, 3, T, H, W) in [0, 1], on the model's device."""
        from wherewhen_audit.models.videos import as_video

        frames = np.stack([self.frames[item.clip.clip_id] for item in self.items])
        return as_video(frames, self.loaded.device if self.loaded else None)

    def shot(self, clip: Clip, segments: Mapping[str, Row] = MappingProxyType({})) -> Shot:
        """On the CPU. A clip is in several samples and many trials, and is measured once for all that come close.

        `segments` has rows of the step `segment`, by clip id.
        """
        from wherewhen_audit.cues.shot import Shot, stored_parts
        from wherewhen_audit.models.videos import as_video

        frames, key = self.frames[clip.clip_id], (clip.clip_id, self.checksum(clip))
        bytes_each = frames[0, ..., 0].size * (2 * len(frames) + 112)  # two masks a frame, and some pictures
        with _measured_lock:
            self.measured[key] = measurements = self.measured.pop(key, {})
            if len(self.measured) * bytes_each > _MEASURED_BYTES:
                del self.measured[next(iter(self.measured))]
        parts = partial(stored_parts, segments.get(clip.clip_id))
        return Shot(clip.clip_id, clip.source_group, partial(as_video, frames), None, measurements, parts)

    def checksum(self, clip: Clip) -> int:
        return frames_checksum(self.frames[clip.clip_id])


class Step(ABC):
    name: str
    title: str  # of its progress bar
    needs: tuple[str, ...] = ("screen",)  # it runs after those of these steps that the run has
    followed_by: tuple[str, ...] = ()  # steps that run again, on what it has added
    uses: Model | None = None  # with none, it gets no GPU and no model
    needs_gradients = False
    revision = 1  # raise it with any change of code that changes the rows under the same parameters

    def applies_to(self, run: RunState) -> bool:
        """Asked once the clips are screened, when `record.current` has the earlier steps."""
        return True

    def prepare(self, run: RunState) -> None:  # noqa: B027
        """Before the screening: notes in the record what it has been asked, and says which frames it will need."""

    def choose(self, run: RunState) -> None:  # noqa: B027
        """After the screening: notes in the record whatever it settles by a look at the clips."""

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        """All that changes its rows, beside the model and the clips."""
        return {"revision": self.revision}


class BatchStep(Step, Generic[Task]):
    """Turns batches of items into rows."""

    table: StepTable
    unit = "clips"  # what its items are
    batch_size: int | None = None  # if not the run's

    def rounds(self, run: RunState) -> Iterable[list[Item[Task]]]:
        """The items that are to have rows, done or not. Each round is committed before the next is asked for."""
        return [[Item(clip, None) for clip in run.plan]]  # type: ignore[arg-type]

    def furnish(self, run: RunState, items: list[Item[Task]]) -> Iterator[Item[Task]]:
        """The items that are still to do, with whatever is too large to hold for all of them at once."""
        return iter(items)

    def calls_for_each(self, settings: Settings) -> int:
        """The clips that the classifier is usually asked about for one item."""
        return int(self.uses == "classifier")

    def load(self, task: Task, device: torch.device) -> Any:
        """Any networks that it uses beside the run's model. A worker loads them once, for its first item."""

    def uses_under(self, settings: Settings) -> Model | None:
        return self.uses

    def feed(self, batch: Batch[Task], settings: Settings) -> Any:
        """The CPU's work that comes before the model's, and gives `batch.fed`. Beside a GPU it is done elsewhere."""

    @property
    def is_fed(self) -> bool:
        return type(self).feed is not BatchStep.feed

    def runs_users_code(self, task: Task) -> bool:
        """Which stays with the model, since it may use the GPU, or the process's random streams."""
        return False

    @abstractmethod
    def compute(self, batch: Batch[Task], settings: Settings) -> Sequence[Row | list[Row]]:
        """Each item's result columns, in one row or several. Runs in a worker."""


class Survey(Step):
    """Reads the rows of the whole dataset once, on the driver, and stores a small result."""

    schema: pa.Schema

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        rows = {"screen": record.current["screen"], "screened": record.screened_sha256[:16]}
        return rows | {"survey": self.name} | super().settings(config, record)

    @abstractmethod
    def compute(self, run: RunState) -> list[Row]: ...


@dataclass(frozen=True)
class Setup:
    """A step under one choice of settings."""

    step: BatchStep[Any]
    settings: Settings
    settings_hash: str

    @property
    def uses(self) -> Model | None:
        return self.step.uses_under(self.settings)

    @classmethod
    def of(
        cls, step: BatchStep[Any], settings: Settings, stored: Mapping[str, Settings] = MappingProxyType({})
    ) -> Setup:
        """Takes over the hash of any `stored` settings that are the same, and with it their rows."""
        wanted = settings_hash(settings)
        return cls(step, settings, next((key for key, one in stored.items() if settings_hash(one) == wanted), wanted))
