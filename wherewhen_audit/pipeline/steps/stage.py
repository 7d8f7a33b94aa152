"""What a stage declares. A stage turns a batch of clips into rows.

Reading a run needs every stage's table and must not wait for torch, so a stage imports it inside its methods.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import ModelCard
from wherewhen_audit.schemas.run_record import RunRecord, settings_hash
from wherewhen_audit.schemas.tables import Row, StageTable

if TYPE_CHECKING:
    from torch import Tensor

    from wherewhen_audit.models.speedups.tuning import TunedModel
    from wherewhen_audit.pipeline.session import Session

Settings = dict[str, Any]


@dataclass(slots=True)
class Item:
    """One clip's share of a stage."""

    clip: Clip
    companions: tuple[Clip, ...] = ()  # other clips that are decoded with it, as many for every item
    earlier_row: Row | None = None  # what it needs of another stage's results
    attempt: int = 0
    strikes: int = 0  # how often a process died or hung while it held this clip
    losses: int = 0  # how often its node, or its decoded frames, were lost


@dataclass(frozen=True)
class Batch:
    items: Sequence[Item]
    video: Tensor  # (B, 3, T, H, W) in [0, 1]
    companions: Tensor  # (B, companions, 3, T, H, W)
    checksums: Sequence[Sequence[int]]  # of the frames of each item's clip, then of its companions


class Stage(ABC):
    table: StageTable
    title: str  # of its progress bar
    unit = "clips"  # what its items are
    is_of_scans = False  # and not of audits
    needs_gradients = False
    takes_one_item = False  # in a batch
    revision = 1  # raise it with any change of code that changes the rows under the same parameters
    # The values that release 4ecd8ae used for settings that it did not record. Its rows stand while these hold.
    unrecorded: Mapping[str, Any] = MappingProxyType({})

    @property
    def name(self) -> str:
        return self.table.name

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        """All that changes its rows, beside the model and the clips. `record.current` has the earlier stages'."""
        return {"revision": self.revision}

    def shown_settings(self, record: RunRecord) -> Settings | None:
        """Those of the rows that the views give."""
        return {**self.unrecorded, **record.current_settings(self.name)} if self.name in record.current else None

    def applies_to(self, config: RunConfig) -> bool:
        """Whether such a run can have its rows at all."""
        return True

    def check(self, config: RunConfig, card: ModelCard) -> None:  # noqa: B027
        """Refuses bad options of its own, before any work starts."""

    def is_in_run(self, config: RunConfig) -> bool:
        """Whether `run` does it."""
        return True

    def choose(self, session: Session, setups: Sequence[Setup]) -> list[Item]:
        """The items that are to have a row under each of the setups, done or not."""
        return [Item(clip) for clip in session.plan]

    def furnish(self, session: Session, items: list[Item]) -> Iterator[Item]:
        """The items that are still to do, with whatever is too large to hold for all of them at once."""
        return iter(items)

    @abstractmethod
    def compute(self, model: TunedModel, batch: Batch, settings: Settings) -> list[Row]:
        """Each item's result columns. Runs where the model is."""


@dataclass(frozen=True)
class Setup:
    """A stage under one choice of settings."""

    stage: Stage
    settings: Settings
    settings_hash: str

    @classmethod
    def of(cls, stage: Stage, settings: Settings, stored: Mapping[str, Settings] = MappingProxyType({})) -> Setup:
        """Takes over the hash of any `stored` settings that mean the same, and with it their rows."""
        wanted = settings_hash(settings)
        same = (key for key, earlier in stored.items() if settings_hash({**stage.unrecorded, **earlier}) == wanted)
        return cls(stage, settings, next(same, wanted))
