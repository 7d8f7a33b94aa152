"""A cue is a pair of edits: one adds it to any clip, and one removes it. Proposing it makes no claim."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.schemas.cue_records import CueKind

Shots = Sequence[Shot]


class Edit(NamedTuple):
    edited: Tensor
    control: Callable[[], Tensor]  # the clip changed as much, but not in the cue's way


@dataclass(frozen=True, eq=False)
class Cue(ABC):
    """Its fields are numbers and tensors, so that it can be stored. It edits clips of any size and length."""

    kind: ClassVar[CueKind]
    can_be_recognised: ClassVar[bool] = True  # whether `is_in` can tell
    holds_footage: ClassVar[bool] = False  # pictures of single clips, which must not get into training
    can_hide_action: ClassVar[bool] = True  # false where less motion is what its removal is for
    description: str  # a noun phrase

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> "Cue | None":
        """From some of a class's clips, and some of other classes'. None if they give no reason to try it."""
        return None

    @classmethod
    def propose_each(cls, own: Shots, others: Shots) -> "Sequence[Cue]":
        """For a kind of which a class may have several."""
        return [cue] if (cue := cls.propose(own, others)) else []

    def is_like(self, other: "Cue") -> bool:
        """Whether another fold's cue of its kind is the same one."""
        return True

    @classmethod
    def is_agreed(cls, share_of_folds: float, own: Mapping[Shot, "Cue"], others: Mapping[Shot, "Cue"]) -> bool:
        """Whether to try it at all, from the folds that proposed it, and the cue that each clip meets."""
        return share_of_folds > 0.5

    @abstractmethod
    def added_to(self, shot: Shot) -> Edit | None: ...

    @abstractmethod
    def removed_from(self, shot: Shot) -> Edit | None:
        """None if the clip does not have it."""

    @property
    def can_be_removed(self) -> bool:
        return True

    @property
    def aspect(self) -> object:
        """What it changes. To scramble one cue is to scramble all that share its aspect."""
        return type(self)

    def is_in(self, shot: Shot) -> bool:
        return self.removed_from(shot) is not None

    def marks(self, own: Shots) -> bool:
        """Whether any of the class's clips has it. One that is made of their footage always does."""
        return self.holds_footage or any(map(self.is_in, own))

    def shows_on_actor(self, own: Shots, others: Shots) -> bool:
        """False for a trait of the whole picture that the class's backgrounds alone give it."""
        return True

    def without_footage(self) -> Self:
        return self

    def with_footage_of(self, donor: Shot) -> Self | None:
        """None if that clip has nothing to give."""
        return self

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """The clip with the cue, in that `share` of draws, and else without it, whether it had it or not."""
        removed = self.removed_from(shot)
        if by_chance(share):
            return shot.video if removed or not (added := self.added_to(shot)) else added.edited
        if not removed and by_chance(share) and (added := self.added_to(shot)):
            # Removal leaves traces, which must not mark the class either.
            removed = self.removed_from(shot.showing(added.edited.clamp(0, 1)))
        return removed.edited if removed else shot.video


def by_group(shots: Shots, measure: Callable[[Shot], Tensor]) -> Tensor:
    """Each source group's mean."""
    groups: dict[str, list[Tensor]] = {}
    for shot in shots:
        groups.setdefault(shot.source_group, []).append(measure(shot))
    return torch.stack([torch.stack(values).mean(0) for values in groups.values()])


def separation(own: Tensor, others: Tensor) -> Tensor:
    """Welch's t of each column."""
    variance = own.var(0) / len(own) + others.var(0) / len(others)
    return (own.mean(0) - others.mean(0)) / (variance + 1e-10).sqrt()


def stands_out(own: Shots, others: Shots, measure: Callable[[Shot], Tensor], direction: float = 1) -> bool:
    """Whether the class has more of it on average, or has more than nearly all others in a good part of its clips.

    It takes little, since what is not proposed is reported as not seen.
    """
    ours, theirs = (direction * by_group(shots, measure) for shots in (own, others))
    rare = torch.stack([direction * measure(shot) for shot in others]).quantile(0.9)
    groups_beyond = by_group(own, lambda shot: (direction * measure(shot) > rare).float())
    return bool(separation(ours, theirs) > 1 or groups_beyond.mean() > 0.4)


def typical(shots: Shots, measure: Callable[[Shot], Tensor], direction: float = 1) -> float:
    """Of the clips that show a cue, which may be only half of them."""
    return float(torch.stack([measure(shot) for shot in shots]).quantile(0.5 + math.copysign(0.2, direction)))


def beyond(size: float, usual: float) -> float:
    """What must be added to the usual noise or motion, independently of it, to give this much."""
    return max(0.0, size**2 - usual**2) ** 0.5


def by_chance(probability: float = 0.5) -> bool:
    """From torch's random state."""
    return bool(torch.rand((), device="cpu") < probability)


def random_below(limit: int) -> int:
    """From torch's random state."""
    return int(torch.randint(limit, (), device="cpu"))
