"""What a run's steps work on."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from wherewhen_audit.cues.cue import Cue
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.frames import DecodedClip, FrameSource
from wherewhen_audit.datasets.given_masks import NO_MASKS, GivenMasks
from wherewhen_audit.models.alignment import GuessedOrder
from wherewhen_audit.models.calls import Calls
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.functions import is_sealed
from wherewhen_audit.models.modules import borrowed
from wherewhen_audit.models.recipe import ModelRecipe
from wherewhen_audit.pipeline.inputs.item_labels import LabelsOfItems
from wherewhen_audit.pipeline.inputs.suspicions import GivenCue
from wherewhen_audit.schemas.model_card import ModelCard
from wherewhen_audit.schemas.run_record import RunKind, RunRecord


@dataclass(frozen=True)
class Live:
    """Inputs that are Python objects, and so are not among a run's options."""

    model: Any = None
    dataset: Any = None

    def lent(self) -> AbstractContextManager[None]:
        """Within, its model may be converted and moved, if it is one that ever is."""
        return nullcontext() if is_sealed(self.model) else borrowed(self.model)


@dataclass(frozen=True)
class Inputs:
    kind: RunKind
    dataset: ClipSet
    clips: list[Clip]  # those that are chosen, labelled by the model's heads and in its spelling
    frames: FrameSource
    item_labels: LabelsOfItems | None  # for a torch Dataset, whose clips are labelled as they are screened
    recipe: ModelRecipe
    card: ModelCard  # with a name for every class of every head
    notes: list[str]  # the dataset's, the model's, and those on how they meet
    model: Classifier | None  # as a worker would have it; None once workers are to build their own
    guessed_orders: dict[str, GuessedOrder] = field(default_factory=dict)  # by head
    assumed: tuple[str, ...] = ()  # the options whose values neither the model nor this command states
    regrouped: Callable[[list[Clip]], list[Clip]] = list  # a plan, with what --groups-from says of it
    lacks_groups: bool = False  # so that the run looks for recordings itself
    given_masks: GivenMasks = NO_MASKS
    given_cues: list[GivenCue] = field(default_factory=list)
    present_clips: int | None = None  # of the whole dataset, if --where asks which are
    mask_clip_ids: frozenset[str] = frozenset()  # those that --mask-clips names
    calls: Calls = field(default_factory=Calls)
    why_no_gradient: str | None = None  # known only where masks are asked for
    read_early: dict[str, DecodedClip] = field(default_factory=dict)  # by clip id, until the run's cache takes them

    def read(self, clip: Clip) -> DecodedClip | None:
        """In this process. None if it cannot be read."""
        decoded = self.read_early.get(clip.clip_id) or self.frames.read([clip])[0]
        return self.read_early.setdefault(clip.clip_id, decoded) if isinstance(decoded, DecodedClip) else None

    def edits_of(self, source: str, record: RunRecord) -> Cue | None:
        """The user's edits behind a suspicion, if it is this command that gave them."""
        given = (one for one in self.given_cues if source == f"{one.suspicion.sha256}/{len(record.invocations)}")
        return next((one.edits for one in given), None)
