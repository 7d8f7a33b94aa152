"""The segmenter `motion`: the actor is what moves before a steady camera. It needs no network, and tells no object."""

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.cues.shot import Parts, Shot, measured
from wherewhen_audit.method.pixels import grown, moved, smooth

_MOST_CAMERA_TRAVEL = 0.15  # of the frame
_MOST_ACTOR_AREA = 0.6


@measured
def parted_by_motion(shot: Shot) -> Parts | None:
    """None where nothing moves, or too much does. The actor comes with a wide margin."""
    if (travel := shot.camera_path.abs().max()) > _MOST_CAMERA_TRAVEL * shot.side:
        return None
    is_steady = travel <= shot.pixel / 4
    video = shot.video if is_steady else shot.steadied(shot.camera_path)
    background = video.median(1, keepdim=True).values
    edges = (background - smooth(background, shot.pixel)).abs().amax(0)  # they flicker if it is half a pixel off
    change = video - background
    change = change - change.flatten(2).median(2).values[..., None, None]  # the exposure may drift
    moving = smooth(change.abs().amax(0) - edges, 1.2 * shot.pixel) > (0.3 * background.std()).clamp(0.03, 0.08)
    swept = smooth(moving.any(0).float(), 2 * shot.pixel) > 0.7  # without specks, and streaks along edges
    if swept.float().mean() < 0.002:
        return None
    margin = max(2, round(0.03 * shot.side))
    if _passes_through(moving):
        actor = grown(moving, margin)
    else:  # the parts of an actor that keep still lie between those that move
        actor = grown(_hull(swept), round(1.5 * margin)) | grown(moving, margin // 2)
    if actor.float().mean() > _MOST_ACTOR_AREA:
        return None
    actor = actor if is_steady else moved(actor[None].float(), shot.camera_path)[0] > 0.5
    return Parts(actor, torch.zeros_like(actor), is_rough=True)


def _passes_through(moving: Tensor) -> bool:
    """Whether what moves (T, H, W) is in view only briefly, or crosses well beyond its own size."""
    areas = moving.sum((1, 2))
    shown = moving[areas > 0.2 * areas.max()]
    columns = functional.normalize(shown.sum(1).float(), 1)
    places = torch.arange(columns.shape[1], device=moving.device).float()
    centres = columns @ places
    widths = (columns @ places**2 - centres**2).clamp(min=0).sqrt()
    return len(shown) <= len(moving) / 4 or bool(centres.max() - centres.min() > 2.5 * widths.median())


def _hull(region: Tensor) -> Tensor:
    """A polygon of 16 sides around all but its stray pixels."""
    angles = torch.arange(8, device=region.device)[:, None, None] * torch.pi / 8
    down, across = (torch.arange(length, device=region.device) for length in region.shape)
    distances = down[:, None] * angles.sin() + across * angles.cos()
    low, high = distances[:, region].quantile(angles.new_tensor([0.005, 0.995]), 1)[..., None, None]
    return ((distances >= low) & (distances <= high)).all(0)
