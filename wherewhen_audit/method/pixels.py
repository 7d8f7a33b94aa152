"""Small operations on pictures, which cues and scans share. Sizes are in pixels."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.perturb import blur


def smooth(pictures: Tensor, sigma_pixels: float) -> Tensor:
    return blur(pictures, sigma_pixels / min(pictures.shape[-2:]))


def cell_means(pictures: Tensor) -> Tensor:
    """From (T, H, W) to (T, 25)."""
    return functional.adaptive_avg_pool2d(pictures, 5).flatten(1)


def grown(region: Tensor, pixels: int) -> Tensor:
    """A boolean (..., H, W) with a margin around it."""
    flat = region.reshape(-1, 1, *region.shape[-2:]).float()
    wide = functional.max_pool2d(flat, (1, 2 * pixels + 1), 1, (0, pixels))
    return functional.max_pool2d(wide, (2 * pixels + 1, 1), 1, (pixels, 0)).reshape(region.shape) > 0


def pieces(region: Tensor) -> list[Tensor]:
    """Its connected parts."""
    labels, count = ndimage.label(region.numpy(), np.ones((3, 3)))
    return [torch.from_numpy(labels == number) for number in range(1, count + 1)]


def filled_in(pictures: Tensor, hole: Tensor) -> Tensor:
    """Fills a hole (H, W) smoothly from what surrounds it, the nearest first."""
    known, side = (~hole).float(), min(hole.shape)
    filling = (pictures * known).sum((-2, -1), keepdim=True) / known.sum().clamp(min=1)
    for sigma_pixels in (side / 4, side / 16, side / 64):
        weight = smooth(known, sigma_pixels)
        filling = (smooth(pictures * known, sigma_pixels) + 0.02 * filling) / (weight + 0.02)
    return torch.where(hole, filling, pictures)


def mirrored_in(pictures: Tensor, hole: Tensor) -> Tensor:
    """Fills a hole (H, W) with the mirror image of what surrounds it, so that it has its texture."""
    is_hole = hole.cpu().numpy()
    nearest = ndimage.distance_transform_edt(is_hole, return_distances=False, return_indices=True)
    beyond = (2 * nearest - np.indices(hole.shape)).clip(0, np.array(hole.shape)[:, None, None] - 1)
    rows, columns = torch.from_numpy(np.where(is_hole[tuple(beyond)], nearest, beyond)).to(pictures.device)
    return pictures[..., rows, columns]


def moved(video: Tensor, offsets: Tensor, *, mirrors_border: bool = True) -> Tensor:
    """Moves each frame of (C, T, H, W) down and right by its `offsets` (T, 2)."""
    frames, size = video.transpose(0, 1), video.new_tensor(video.shape[2:])
    transforms = torch.eye(2, 3, device=video.device).repeat(len(frames), 1, 1)
    transforms[:, :, 2] = (-2 * offsets / size).flip(1)
    grid = functional.affine_grid(transforms, list(frames.shape), align_corners=False)
    border = "reflection" if mirrors_border else "zeros"
    return functional.grid_sample(frames, grid, padding_mode=border, align_corners=False).transpose(0, 1)


def fitted(pictures: Tensor, like: Tensor) -> Tensor:
    """(C, h, w) at the size, and on the device, of `like`."""
    pictures = pictures.to(like)
    if pictures.shape[-2:] == like.shape[-2:]:
        return pictures
    return functional.interpolate(pictures[None], like.shape[-2:], mode="bilinear", antialias=True)[0]


def pasted(video: Tensor, patch: Tensor) -> Tensor:
    """`patch` is (4, T or 1, H, W): colours that are multiplied by their opacity, then that opacity."""
    return video * (1 - patch[3]) + patch[:3]


def cut_out(picture: Tensor, opacity: Tensor) -> Tensor:
    """The patch (4, H, W) of a picture (3, H, W)."""
    return torch.cat([picture * opacity, opacity[None]])


def box_region(box: tuple[float, ...], size: tuple[int, ...]) -> Tensor:
    """(H, W), from left, top, right and bottom as shares of the frame. It holds at least one pixel."""
    left, top, right, bottom = (share * length for share, length in zip(box, 2 * size[::-1], strict=True))
    region = torch.zeros(size, dtype=torch.bool)
    region[int(top) : max(int(top) + 1, round(bottom)), int(left) : max(int(left) + 1, round(right))] = True
    return region


def elsewhere(hole: Tensor) -> Tensor:
    """A control for a hole (H, W): the same shape, where it overlaps the hole least."""
    height, width = hole.shape
    rolled = (hole.roll((height // part, width // part), (0, 1)) for part in (4, -4))
    places = [hole.flip(0), hole.flip(1), hole.flip(0, 1), *rolled]
    return min(places, key=lambda place: int((place & hole).sum())) & ~hole


def normal_noise(shape: tuple[int, ...], seed: int, like: Tensor) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), device="cpu").to(like)


def with_wash_like(video: Tensor, edited: Tensor) -> Tensor:
    """A control: as much change again, but smooth, and the same in every frame."""
    wash = smooth(normal_noise(video.shape[2:], 0, video), min(video.shape[2:]) / 8)
    return video + (wash - wash.mean()) / wash.std() * (edited - video).square().mean().sqrt()


def place_in_words(region: Tensor) -> str:
    """Of the largest part of a boolean (H, W)."""
    largest = max(pieces(region), key=lambda piece: int(piece.sum()))
    down, across = ((largest.nonzero() + 0.5).mean(0) / torch.tensor(region.shape)).tolist()
    sides = {"top": down < 0.35, "bottom": down > 0.65, "left": across < 0.35, "right": across > 0.65}
    words = " ".join(side for side, is_there in sides.items() if is_there)
    return f"at the {words}" if words else "in the middle"
