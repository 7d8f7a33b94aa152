"""What `run.json` says of cues: their kinds, the user's suspicions, and which proposals are in force."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from wherewhen_audit.schemas.segments import Part

Origin = Literal["pixels", "masks", "given"]  # what proposes a cue

# Of the clips that a cue meets in each direction: the first round, the default budget, and the most that are planned.
FIRST_CUE_CLIPS, USUAL_CUE_CLIPS, MOST_CUE_CLIPS = 24, 96, 192
FEWEST_CUE_CLIPS, FEWEST_CUE_GROUPS = 8, 4  # of a class, and of the others, for it to be tested
MIN_CUE_EFFECT = 0.2  # the share of answers from which a cue matters, by default


@dataclass(frozen=True)
class CueKind:
    """All that the project knows of a kind of cue, beside its edits. SQL reads it as the table `cue_kinds`."""

    name: str  # in a `cue_id`
    saved_as: str  # in saved files, so it never changes
    shown_as: str  # the column `kind`, which several may share
    words: str  # in a list of what was tested
    layer: int  # the augmentation edits from the lowest up, after any swap, so that an overlay lies on top
    origin: Origin = "pixels"
    swaps: Part | None = None  # its edit follows from two clips alone, of which the second gives this part
    is_only_for_verbs: bool = False  # in another head, it has an outcome only where it is tried
    hides_others: bool = False  # so it is taken off the class's clips before they propose the other kinds
    can_be_shortcut: bool = True
    control_is_baseline: bool = False  # so it is always made, and the effect is counted from it, not from the clip
    removal_proves: bool = True  # adding always can
    least_captured: float = -1.0  # removal proves it only if adding it changes this share of the answers
    lone_removal_factor: float = 1.0  # where adding it does little, removal must reach the threshold so many times
    is_scene: bool = False  # it is no finding where what travels with it explains it
    travels_with_scene: bool = False
    is_artefact: bool = False  # of the recording and not of the place, so a background must be told apart from it
    can_be_named: bool = False  # by an image-text model


class Suspicion(BaseModel):
    """A cue that was given: the user's own, or another run's. It stays with the run until it is withdrawn."""

    name: str  # in a `cue_id`
    sha256: str  # of what it does
    box: tuple[float, ...] | None = None  # if the cue is whatever a class has there
    edits: str | None = None  # the name of the user's code, which is never stored
    command: int = 0  # the last that gave those edits, counted from 1
    only_in: tuple[str, str] | None = None  # the head and class of another run's cue
    is_withdrawn: bool = False

    def is_called(self, word: str) -> bool:
        """By its name, or by its `cue_id` if it is in one class alone."""
        return word in (self.name, ":".join([*(self.only_in or ()), self.name]))

    @property
    def source(self) -> str:
        return f"{self.sha256}/{self.command}"

    @property
    def file(self) -> str:
        """Within the run, for a cue that is the same in every class."""
        return f"suspicions/{self.sha256}.safetensors"


class Proposal(BaseModel):
    """One class's sample, searched for some cues. The views show the rows of those that the record lists."""

    proposal_id: str
    origin: Origin
    source: str  # all that it is made from, beside the clips: which masks, or which suspicion
    head: str
    class_name: str
    names: list[str]  # of the cues that are sought
    is_tried: bool = False  # whether the answers call for no further trial
    has_fixed_sample: bool = False  # whether its trials stopped whatever the answers were
    trials: int = 0  # how many it then has, so that a lost part is noticed
