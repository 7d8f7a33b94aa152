"""What lies behind a clip's actor, and how a thing is lifted off it and put on another."""

import torch
from torch import Tensor

from wherewhen_audit.cues.shot import Parts, Shot, measured
from wherewhen_audit.method.pixels import cut_out, filled_in, fitted, grown, moved, pasted, smooth

_HOLE_MARGIN = 0.03  # of the frame: hair, fingers and motion blur lie outside a mask
_SAME_VIEW = 0.035  # the mean difference around a hole, up to which another frame may fill it
_MOST_FILLING_FRAMES = 8


def typical_frame(region: Tensor) -> int:
    """One in which it is large but not at its largest, since a mask that is too small has missed something."""
    areas = region.sum((1, 2))
    shown = areas.argsort()[int((areas == 0).sum()) :]
    return int(shown[2 * len(shown) // 3])


@measured
def empty_scene(shot: Shot) -> Tensor:
    """(3, H, W): one view of a parted clip with nobody in it. Frames that show the same view fill the hole first."""
    parts = shot.parts
    assert parts is not None
    holes, frame = _holes(shot, parts, parts.both), typical_frame(parts.both)
    areas = parts.both.sum((1, 2))
    others = (areas >= 0.4 * areas[frame]).nonzero()[:, 0]  # in the rest, the actor may only have been missed
    others = others[:: -(-len(others) // _MOST_FILLING_FRAMES)]
    picture, hole = shot.video[:, frame], holes[frame]
    layers = torch.cat([shot.video[:, others], (~holes[others])[None].float()])
    aligned = moved(layers, (shot.camera_path[frame] - shot.camera_path[others]).round(), mirrors_border=False)
    is_seen, ring = aligned[3] > 0.99, grown(hole, round(2 * _HOLE_MARGIN * shot.side)) & ~hole
    difference, compared = (aligned[:3] - picture[:, None]).abs().mean(0), is_seen & ring
    is_same_view = (difference * compared).sum((1, 2)) < _SAME_VIEW * compared.sum((1, 2))
    sightings = torch.where(is_seen & is_same_view[:, None, None], aligned[:3], torch.nan)
    # Where most frames differ from this one, it shows something that moves, such as a ball or a shadow.
    usual = sightings.nanmedian(1).values
    is_passing = smooth((usual - picture).abs().amax(0).nan_to_num(), shot.pixel) > 3 * _SAME_VIEW
    is_known = ~usual[0].isnan()
    return filled_in(torch.where((hole | is_passing) & is_known, usual, picture), hole & ~is_known)


def opacity(shot: Shot, region: Tensor) -> Tensor:
    return smooth(region.float(), 0.7 * shot.pixel)


def lifted(shot: Shot, region: Tensor) -> Tensor:
    """The patch (4, H, W) of what a typical frame has there."""
    frame = typical_frame(region)
    return cut_out(shot.video[:, frame], opacity(shot, region[frame]))


def close_up_of_object(shot: Shot) -> Tensor:
    """(3, side, side): the square around it in a typical frame, with the rest dimmed."""
    parts = shot.parts
    assert parts is not None
    frame = typical_frame(parts.object)
    places = parts.object[frame].nonzero()
    low, high = places.amin(0), places.amax(0)
    reach = int((high - low).max() * 0.7) + 2
    top, left = ((low + high) // 2 - reach).clamp(min=0).tolist()
    picture = torch.lerp(torch.tensor(0.5), shot.video[:, frame], 0.4 + 0.6 * opacity(shot, parts.object[frame]))
    return fitted(picture[:, top : top + 2 * reach, left : left + 2 * reach], torch.empty(shot.side, shot.side))


def without(shot: Shot, parts: Parts, region: Tensor, kept: Tensor) -> Tensor:
    """The clip with that region filled in from around it, but neither from what is `kept` nor over it."""
    holes = _holes(shot, parts, region)
    pairs = zip(shot.video.unbind(1), holes | kept, strict=True)
    return torch.where(holes & ~kept, torch.stack([filled_in(*pair) for pair in pairs], 1), shot.video)


def following(video: Tensor, patch: Tensor, region: Tensor) -> Tensor:
    """One picture goes wherever the region goes, so that none of its donor's motion comes along."""
    path = _centres(region.float()) - _centres(patch[3:])
    frames = moved(patch[:, None].expand(-1, len(path), -1, -1), path.round(), mirrors_border=False)
    return pasted(video, frames * region.any(2, keepdim=True).any(1, keepdim=True))


def _holes(shot: Shot, parts: Parts, region: Tensor) -> Tensor:
    return grown(region, 1 if parts.is_rough else max(1, round(_HOLE_MARGIN * shot.side)))


def _centres(masses: Tensor) -> Tensor:
    shares = masses / masses.sum((1, 2), keepdim=True).clamp(min=1e-6)
    along = (shares.sum(2), shares.sum(1))
    return torch.stack([line @ torch.arange(line.shape[1], device=masses.device).float() for line in along], 1)
