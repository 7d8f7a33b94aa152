"""A quick guess at a training clip's actor, with no network: what moves near the middle, and has that one's colours.

It is tighter than the segmenter `motion`, and does not need a steady camera, but it is too unsure to prove anything.
"""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.cues.backdrop import typical_frame
from wherewhen_audit.cues.shot import Parts, Shot, measured
from wherewhen_audit.method.pixels import filled_in, grown, moved, smooth

_SIDE_PIXELS = 56  # at which it is worked out
_LEVELS = 14  # of each colour
_LIKELY, _POSSIBLE, _POSSIBLE_BESIDE_MASKS = 0.55, 0.35, 0.4
_MARGIN = 0.03  # of the frame
_LEAST_CHANGE = 0.1  # of the clip's contrast


def guessed_parts(shot: Shot) -> Parts | None:
    """None where nothing moves."""
    if (likelihood := _likelihood(shot)) is None:
        return None
    actor = _enlarged(likelihood, shot) > _LIKELY
    return Parts(actor, torch.zeros_like(actor), is_rough=True)


@measured
def guessed_scene(shot: Shot) -> Tensor | None:
    """(3, H, W). All that may be the actor is filled in, since a limb that is left would teach the wrong action."""
    if (likelihood := _likelihood(shot)) is None:
        return None
    middle = len(likelihood) // 2
    return filled_in(shot.video[:, middle], _enlarged(likelihood[middle, None], shot)[0] > _POSSIBLE)


def cleared_scene(shot: Shot) -> Tensor:
    """The same of a clip that has masks. What moves outside them, such as a ball or a missed limb, is filled in too."""
    parts = shot.parts
    assert parts is not None
    frame, likelihood = typical_frame(parts.both), _likelihood(shot)
    hole = grown(parts.both[frame], max(1, round(_MARGIN * shot.side)))
    wider = (
        hole if likelihood is None else hole | (_enlarged(likelihood[frame, None], shot)[0] > _POSSIBLE_BESIDE_MASKS)
    )
    return filled_in(shot.video[:, frame], hole if wider.all() else wider)


@measured
def _likelihood(shot: Shot) -> Tensor | None:
    """(T, h, w), from 0 to 1."""
    video = functional.avg_pool2d(shot.video, max(1, round(shot.side / _SIDE_PIXELS)), ceil_mode=True)
    change = _change(Shot("", "", video))
    if smooth(change[0], 1).max() <= max(_LEAST_CHANGE * float(video.std()), 0.004):
        return None
    down, across = (torch.linspace(-1, 1, length, device=video.device) for length in video.shape[2:])
    by_motion = _scaled(smooth(change.sqrt(), 1.5).sum(0) * torch.exp(-(across**2) - down[:, None] ** 2 / 3))
    low, high = _quantile(video, 0.01), _quantile(video, 0.99)
    red, green, blue = (((video - low) / (high - low + 1e-6)).clamp(0, 0.999) * _LEVELS).long()
    colours = (red * _LEVELS + green) * _LEVELS + blue
    likelihood, nearby, blank = by_motion, smooth(by_motion, 2), video.new_zeros(_LEVELS**3)
    counts = blank.index_add(0, colours.flatten(), torch.ones_like(by_motion).flatten()) + 1
    for _ in range(2):
        by_colour = blank.index_add(0, colours.flatten(), likelihood.square().flatten()) / counts
        likelihood = _scaled((smooth(by_colour[colours], 1) * nearby).clamp(min=0).sqrt())
    return likelihood


def _change(shot: Shot) -> Tensor:
    """(2, T, h, w): how far each frame is from the usual view, and all of them on average."""
    is_steady = shot.camera_path.abs().max() <= 0.25
    video = shot.video if is_steady else shot.steadied(shot.camera_path)
    background = video.median(1, keepdim=True).values
    edges = (background - smooth(background, 0.7)).abs().amax(0)  # they flicker if it is half a pixel off
    change = video - background
    change = change - change.flatten(2).median(2).values[..., None, None]  # the exposure may drift
    change = (change.abs().amax(0) - edges).clamp(min=0)
    both = torch.stack([change, change.mean(0).expand_as(change)])
    return both if is_steady else moved(both, shot.camera_path).clamp(min=0)


def _scaled(values: Tensor) -> Tensor:
    return (values / _quantile(values, 0.97).clamp(min=0.2 * values.max() + 1e-9)).clamp(max=1)


def _quantile(values: Tensor, share: float) -> Tensor:
    some = values.flatten()[::5]
    return some.kthvalue(1 + int(share * (len(some) - 1))).values


def _enlarged(maps: Tensor, shot: Shot) -> Tensor:
    return functional.interpolate(maps[None], shot.shape[1:], mode="bilinear")[0]
