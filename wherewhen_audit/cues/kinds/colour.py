"""A cast, or a level of brightness, contrast or saturation, over the whole picture."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit, Shots, by_chance, by_group, separation
from wherewhen_audit.cues.shot import Shot, measured
from wherewhen_audit.method.pixels import grown
from wherewhen_audit.schemas.cue_records import CueKind

# Brightness, and two axes of hue: red against blue, and green against magenta.
_AXES = torch.tensor([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / torch.tensor([3, 2, 6]).sqrt()[:, None]
_HUES = ("a warm", "a yellow-green", "a green", "a cyan", "a blue", "a violet", "a magenta", "a red")
_NOTICEABLE = torch.tensor([0.15, 0.03, 0.03, 0.4, 0.5])  # in each measure, for the description
_LEAST_SEPARATION, _LEAST_CONFIRMED = 1.5, 0.3
_FEWEST_ACTORS, _LEAST_ON_ACTOR = 4, 0.5
_NEARLY_BLACK, _BLACKENED_SHARE = 0.12 * 3**0.5, 0.12  # on the first axis. A few such clips of other classes are enough
_BURNT, _MOST_BURNT = 1.5, 0.02
_BLACK = 0.03  # keeps the gains of a dark clip finite


@dataclass(frozen=True, eq=False)
class Colour(Cue):
    kind = CueKind(
        "colour",
        "Colour",
        "colour",
        "colour",
        layer=6,
        lone_removal_factor=1.5,  # any change of colour costs a frail class some clips
        travels_with_scene=True,
    )
    own: Tensor  # (N, 5): the measures of the class's source groups
    others: Tensor
    marked: Tensor  # those of the clips that show it most, since only some may have it
    differs: Tensor  # (5,): 1 for the measures that tell the two sides apart

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        ours, theirs = by_group(own, _measures), by_group(others, _measures)
        evidence = separation(ours, theirs).abs()
        evidence[1:3] = evidence[1:3].norm()  # a hue has no preferred axes
        differs = (evidence > _LEAST_SEPARATION).float()
        # Which parts are calm depends on the action, so a difference counts only as far as the whole frame has it too.
        apparent = ours.mean(0) - theirs.mean(0)
        whole = by_group(own, _whole_measures).mean(0) - by_group(others, _whole_measures).mean(0)
        agreement, size = whole * apparent, apparent.square()
        agreement[1:3], size[1:3] = agreement[1:3].sum(), size[1:3].sum()
        confirmed = (agreement / (size + 1e-12)).clamp(0, 1)
        differs *= confirmed > _LEAST_CONFIRMED
        change, excess = apparent * confirmed * differs, apparent * (1 - confirmed)
        if (change.abs() / _NOTICEABLE).max() <= 0.5:
            return None
        clips = torch.stack([_measures(shot) for shot in own])
        shown = (clips / _NOTICEABLE) @ (change / _NOTICEABLE)
        marked = clips[shown.argsort()[int(0.15 * len(own)) :]]
        return cls(_described(change), ours - excess, theirs, marked - excess, differs)

    @property
    def aspect(self) -> object:
        return Colour, *self.differs.tolist()

    def is_in(self, shot: Shot) -> bool:
        """Whether the clip's colours are nearer to those of the clips that show it than to the other classes'."""
        now, weights = _measures(shot).cpu(), self.differs / (self.others.std(0) + _NOTICEABLE / 2)
        ours, theirs = (((now - side.mean(0)) * weights).norm() for side in (self.marked, self.others))
        return bool(ours < theirs)

    def shows_on_actor(self, own: Shots, others: Shots) -> bool:
        """Light and a camera's settings tint the actors too, and a lawn does not."""
        sides = [[shot for shot in side if (parts := shot.parts) and parts.both.any()] for side in (own, others)]
        change = (self.own.mean(0) - self.others.mean(0)) * self.differs / _NOTICEABLE
        level, spread = change[:3], change[3:]
        if min(map(len, sides)) < _FEWEST_ACTORS:
            return True
        measures = (by_group(side, lambda shot: _measures_of(_actor_pixels(shot))) for side in sides)
        ours, theirs = (one / _NOTICEABLE @ change / change.square().sum() for one in measures)
        if spread.norm() > 0.5 * level.norm():  # actors differ much in this, so it takes some evidence
            return not separation(ours - _LEAST_ON_ACTOR, theirs) < -2
        if ours.mean() - theirs.mean() > _LEAST_ON_ACTOR and separation(ours, theirs) > 2:
            return True
        # Clothes may hide a cast in the mean. Highlights vary less, but a tone curve leaves them as they were.
        ours, theirs = (torch.cat([_actor_pixels(shot) for shot in side], 1).quantile(0.9, 1) for side in sides)
        return bool(_AXES @ (ours - theirs) / _NOTICEABLE[:3] @ level > _LEAST_ON_ACTOR * level.square().sum())

    def added_to(self, shot: Shot) -> Edit:
        return self._carried(shot, self.others, self.marked)

    def removed_from(self, shot: Shot) -> Edit:
        return self._carried(shot, self.own, self.others)

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """The clip takes on the colours of another, from either side. Few are made nearly black."""
        is_added = by_chance(share)
        goal = shot.one_of(self.marked if is_added else self.others)
        if self.differs[0] and goal[0] < _NEARLY_BLACK and not by_chance(_BLACKENED_SHARE):
            return shot.video
        if not is_added and not self.is_in(shot):
            return shot.video
        now = _measures(shot)
        change = (goal.to(now) - now) * self.differs.to(now)
        if now[0] < _NEARLY_BLACK:  # its hues are mostly the codec's blocks
            change[4] = change[4].clamp(max=0)
        edited = _changed(shot.video, change)
        # A bright actor before a dark scene would turn white.
        return shot.video if (edited[..., ::4, ::4] > _BURNT).float().mean() > _MOST_BURNT else edited

    def _carried(self, shot: Shot, start: Tensor, goal: Tensor) -> Edit:
        """The clip keeps its place among its kind, as the goal's spread allows. The control goes the other way."""
        now = _measures(shot)
        start, goal = start.to(now), goal.to(now)
        narrowing = (2 * goal.std(0) / (start.std(0) + 1e-6)).clamp(max=1)
        change = (goal.mean(0) + (now - start.mean(0)) * narrowing - now) * self.differs.to(now)
        return Edit(_changed(shot.video, change), lambda: _changed(shot.video, -change))


@measured
def _measures(shot: Shot) -> Tensor:
    return _measures_of(shot.calm_colours)


@measured
def _whole_measures(shot: Shot) -> Tensor:
    return _measures_of(torch.nn.functional.adaptive_avg_pool2d(shot.video, 16).flatten(1))


@measured
def _actor_pixels(shot: Shot) -> Tensor:
    """(3, 200), without the rim of its mask, which is partly background."""
    parts = shot.parts
    assert parts is not None
    core = ~grown(~parts.both, 1)
    pixels = shot.video[:, core if core.any() else parts.both]
    return pixels[:, torch.linspace(0, pixels.shape[1] - 1, 200).long()]


def _measures_of(pixels: Tensor) -> Tensor:
    """The mean along each axis, then the logarithms of the spread of brightness and of hue, relative to that mean.

    They are taken from coarse cells, so that blur, noise and shake leave them alone.
    """
    axes = _AXES.to(pixels)
    mean = _trimmed_mean(axes @ pixels)
    relative = axes @ (pixels / (axes.T @ mean[:, None] + _BLACK))
    deviations = relative - _trimmed_mean(relative)[:, None]
    spreads = _trimmed_mean(torch.stack([deviations[0].abs(), deviations[1:].norm(dim=0)]))
    return torch.cat([mean, (spreads + 0.02).log()])


def _trimmed_mean(values: Tensor) -> Tensor:
    """Of each row, so that one colourful thing is no cast."""
    cut = values.shape[1] // 10
    return values.sort(1).values[:, cut:-cut].mean(1)


def _changed(video: Tensor, change: Tensor) -> Tensor:
    """Light and white balance multiply each channel, so the mean is moved in that way."""
    axes, pixels = _AXES.to(video), video.flatten(1)
    mean, gains = pixels.mean(1, keepdim=True), torch.cat([change[3:], change[4:]]).exp()
    new_mean = (mean + axes.T @ change[:3, None]).clamp(min=0)
    mixing = (new_mean + _BLACK) * (axes.T * gains @ axes) / (mean.T + _BLACK)
    return (new_mean + mixing @ (pixels - mean)).view(video.shape)


def _described(change: Tensor) -> str:
    brightness, warmth, green, contrast, saturation = (change / _NOTICEABLE).tolist()
    hue = _HUES[round(math.atan2(green, warmth) / (2 * math.pi) * len(_HUES)) % len(_HUES)]
    traits = {
        f"{hue} cast": math.hypot(warmth, green),
        "a bright picture" if brightness > 0 else "a dark picture": abs(brightness),
        "high contrast" if contrast > 0 else "low contrast": abs(contrast),
        "strong colours" if saturation > 0 else "pale colours": abs(saturation),
    }
    first, second, *_ = sorted(traits, key=lambda trait: -traits[trait])
    return f"{first} and {second}" if traits[second] > 0.6 * traits[first] else first
