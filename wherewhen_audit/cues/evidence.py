"""What a cue's trials show, from the model's answers alone. The planning of trials and the views both ask here.

Each edited clip is a pair of answers, so the test is McNemar's and the interval is Tango's (1998). Clips of one source
group tend to change together, so they count as fewer: Kish's effective sample size.
"""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

# A few changed answers say little of how alike a group's clips are, so the estimate starts from this correlation.
_USUAL_CORRELATION, _ITS_WEIGHT_IN_GROUPS = 0.25, 3
# Two answers that are equally likely to be the class differ at most this often, unless one works against the other.
_MOST_CHANCE_CHANGES = 0.5
_Z_95 = NormalDist().inv_cdf(0.975)
_SHARES = [step / 1000 for step in range(-999, 1000)]


class Called(NamedTuple):
    """Whether one clip is called the cue's class. A swap may edit a clip several times, with other donors."""

    clip_id: str
    source_group: str
    intact: bool
    edited: bool
    control: bool | None


@dataclass(frozen=True)
class Changes:
    """For each clip: 1 if its answer moved as it would if the class rested on the cue, and -1 if the other way."""

    gains: Sequence[int]
    source_groups: Sequence[str]
    distinct_clips: float = math.inf  # however often a clip is edited, it counts as one at most

    @cached_property
    def share(self) -> float:
        return sum(self.gains) / len(self.gains)

    @cached_property
    def contrary_share(self) -> float:
        return self.gains.count(-1) / len(self.gains)

    @property
    def changed_share(self) -> float:
        return self.share + 2 * self.contrary_share

    @property
    def witness_groups(self) -> int:
        """Those in which an answer moved the cue's way."""
        return len({group for group, gain in zip(self.source_groups, self.gains, strict=True) if gain > 0})

    @cached_property
    def independent_clips(self) -> float:
        clips, sizes = len(self.gains), Counter(self.source_groups)
        mates = sum(size**2 for size in sizes.values()) / clips - 1  # of a clip, in its group
        variance = self.changed_share - self.share**2
        correlation = _USUAL_CORRELATION
        if mates and variance > 1e-9 and len(sizes) > 1:
            pairs, residuals = list(zip(self.source_groups, self.gains, strict=True)), dict.fromkeys(sizes, 0.0)
            for group, gain in pairs:
                residuals[group] += gain - self.share
            inflation = sum(one**2 for one in residuals.values()) / (clips * variance) * len(sizes) / (len(sizes) - 1)
            weight = min(len({group for group, gain in pairs if bool(gain) == is_changed}) for is_changed in (0, 1))
            seen = min(1, max(0, (inflation - 1) / mates))
            correlation += (seen - correlation) * weight / (weight + _ITS_WEIGHT_IN_GROUPS)
        return min(self.distinct_clips, clips / (1 + mates * correlation))

    def z_above(self, true_share: float) -> float:
        """By how many standard errors the share exceeds that one, were it the truth."""
        slope = 2 * true_share - self.changed_share - self.share * true_share
        root = math.sqrt(max(0, slope**2 + 8 * self.contrary_share * true_share * (1 - true_share)))
        variance = (root - slope) / 2 + true_share * (1 - true_share)
        return (self.share - true_share) * math.sqrt(self.independent_clips / max(variance, 1e-12))

    @property
    def interval(self) -> tuple[float, float]:
        """Of 95%, rounded outwards."""
        low, high = (bisect(_SHARES, z, key=lambda share: -self.z_above(share)) for z in (-_Z_95, _Z_95))
        return (low - 1000) / 1000, (high - 999) / 1000


@dataclass(frozen=True)
class Direction:
    """A cue, added to other classes' clips or removed from its own."""

    is_added: bool
    clips: Sequence[Called]
    removal_proves: bool = True  # this and the next are as in `CueKind`
    control_is_baseline: bool = False

    @property
    def can_prove(self) -> bool:
        return self.is_added or self.removal_proves

    @property
    def is_controlled(self) -> bool:
        return all(clip.control is not None for clip in self.clips)

    @cached_property
    def gross(self) -> Changes:
        return self._changes((clip.intact, clip.edited) for clip in self.clips)

    @cached_property
    def net(self) -> Changes:
        """Less what the control changes the same way. A control that works against the cue adds nothing to it."""
        by_control = self._changes((clip.intact, bool(clip.control)) for clip in self.clips)
        if self.is_controlled and (self.control_is_baseline or by_control.share > 0):
            return self._changes((bool(clip.control), clip.edited) for clip in self.clips)
        return self.gross

    @property
    def interval(self) -> tuple[float, float]:
        """The control only lowers the low end: one that wrecks the clip too must not rule the cue out."""
        return self.net.interval[0], max(self.net.interval[1], self.gross.interval[1])

    def _changes(self, pairs: Iterable[tuple[bool, bool]]) -> Changes:
        gains = [after - before if self.is_added else before - after for before, after in pairs]
        return Changes(gains, [clip.source_group for clip in self.clips], len({clip.clip_id for clip in self.clips}))


def p_value(directions: Iterable[Direction]) -> float:
    """Of the claim that the model ignores the cue, by all directions that can prove it and have a control."""
    changes = [one.net for one in directions if one.can_prove and one.is_controlled]
    gained = sum(one.independent_clips * one.share for one in changes)
    variance = sum(one.independent_clips * min(one.changed_share, _MOST_CHANCE_CHANGES) for one in changes)
    return _tail(gained / math.sqrt(variance)) if variance else 1.0


def least_p_value(directions: Iterable[Direction]) -> float:
    """What these clips would give if the cue decided every one."""
    return _tail(
        math.sqrt(sum(one.net.independent_clips for one in directions if one.can_prove) / _MOST_CHANCE_CHANGES)
    )


def _tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2
