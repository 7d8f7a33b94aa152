"""Frames that repeat, as at a low frame rate, and cuts."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit, Shots
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.schemas.cue_records import CueKind

_LEAST_EXCESS = 0.1  # of the clips: only the plainest cases are noticed
_CODEC_FLICKER = 0.001  # a mean change that compression alone gives to a copy
_LEAST_CAPTURED = 0.1  # removal also turns the motion about, so adding it must change some answers too


@dataclass(frozen=True, eq=False)
class Repeats(Cue):
    kind = CueKind("repeats", "Repeats", "timing", "timing", layer=0, least_captured=_LEAST_CAPTURED)
    can_hide_action = False
    patterns: Tensor  # (N, T): 1 for a frame that is a copy of the one before

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        patterns = [pattern for shot in own if (pattern := _copies(shot)) is not None]
        usual = sum(_copies(shot) is not None for shot in others) / len(others)
        is_apparent = len(patterns) / len(own) - usual > _LEAST_EXCESS
        return cls("frames that repeat", torch.stack(patterns).float()) if is_apparent else None

    def added_to(self, shot: Shot) -> Edit:
        frames = _frames(shot)
        is_new = shot.one_of(self.patterns).to(frames)[frames % self.patterns.shape[1]] == 0
        return Edit(shot.video[:, (frames * is_new).cummax(0).values], lambda: _a_frame_late(shot))

    def removed_from(self, shot: Shot) -> Edit | None:
        is_repeat = _repeats(shot)
        return None if is_repeat is None else _to_and_fro(shot, _frames(shot)[~is_repeat])


@dataclass(frozen=True, eq=False)
class Cut(Cue):
    kind = CueKind("cut", "Cut", "timing", "timing", layer=0, least_captured=_LEAST_CAPTURED)
    can_hide_action = False
    times: Tensor  # (N,), as shares of a clip

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        times = [place / shot.shape[0] for shot in own if (place := _cut(shot))]
        usual = sum(bool(_cut(shot)) for shot in others) / len(others)
        return cls("a cut", torch.tensor(times)) if len(times) / len(own) - usual > _LEAST_EXCESS else None

    def added_to(self, shot: Shot) -> Edit:
        """To the same action, mirrored and closer. The control shows that view throughout."""
        frames, height, width = shot.video.shape[1:]
        closer = shot.video[..., height // 6 : -height // 12, width // 6 : -width // 12].flip(-1)
        other_view = torch.nn.functional.interpolate(closer, (height, width), mode="bilinear")
        place = max(1, round(float(shot.one_of(self.times)) * frames))
        return Edit(torch.cat([shot.video[:, :place], other_view[:, place:]], 1), lambda: other_view)

    def removed_from(self, shot: Shot) -> Edit | None:
        place, frames = _cut(shot), _frames(shot)
        return _to_and_fro(shot, max(frames[:place], frames[place:], key=len)) if place else None


def _frames(shot: Shot) -> Tensor:
    return torch.arange(shot.video.shape[1], device=shot.video.device)


def _repeats(shot: Shot) -> Tensor | None:
    """(T,): which frames are copies of the one before. None unless they come between frames that move."""
    change = shot.changes.amax(1)
    is_repeat = change < 0.12 * change.max()
    moves = (change > 0.3 * change.max()).nonzero()[:, 0]
    if change.max() < 0.01 or is_repeat.float().mean() < 0.4 or is_repeat[moves[0] : moves[-1]].sum() < 2:
        return None
    return torch.cat([is_repeat.new_zeros(1), is_repeat])


def _copies(shot: Shot) -> Tensor | None:
    """The same, unless the actor only pauses. The sensor's noise then goes on, which in a copy stands still."""
    if (is_repeat := _repeats(shot)) is None:
        return None
    calm = shot.changes.quantile(0.25, 1)
    in_pauses, otherwise = calm[is_repeat[1:]].median(), calm[~is_repeat[1:]].median()
    return None if in_pauses > (0.8 * otherwise).clamp(min=_CODEC_FLICKER) else is_repeat


def _cut(shot: Shot) -> int:
    """The first frame of a second shot, or 0."""
    change = shot.changes.quantile(0.4, 1)
    highest, second = change.topk(2).values if len(change) > 1 else (change[0], change[0])
    return int(change.argmax()) + 1 if highest > max(0.025, 1.8 * second) else 0


def _to_and_fro(shot: Shot, frames: Tensor) -> Edit:
    """Fills the clip's length with only these frames."""
    count = shot.video.shape[1]
    order = torch.cat([frames, frames[1:-1].flip(0)]).repeat(count)[:count]
    return Edit(shot.video[:, order], lambda: _a_frame_late(shot))


def _a_frame_late(shot: Shot) -> Tensor:
    return torch.cat([shot.video[:, 1:], shot.video[:, -2:-1]], 1)
