"""The camera's motion, by phase correlation, and told from the actor's by how much of the frame it explains."""

import torch
from torch import Tensor

from wherewhen_audit.method.pixels import cell_means, moved, smooth

_FAINTEST_CHANGE = 4e-4  # resampling alone evens out noise by less
_SLIGHT_STEP, _LEAP = 0.007, 0.1  # of the frame


def camera_steps(grey: Tensor, pixel: float) -> Tensor:
    """From frames (T, H, W) to (T - 1, 2), down and right. `pixel` is the size of the finest detail."""
    down, across = (torch.hann_window(length, False, device=grey.device) for length in grey.shape[1:])
    spectra = torch.fft.rfft2((grey - smooth(grey, 2 * pixel)) * (down[:, None] * across).sqrt())
    product = spectra[1:] * spectra[:-1].conj()
    surfaces = torch.fft.irfft2(product / (product.abs() + 1e-9) ** 0.4, grey.shape[1:])
    steps = torch.stack([_peak(surface) for surface in surfaces])

    support, lengths = _support(grey, steps, pixel), steps.norm(dim=1) / min(grey.shape[1:])
    is_sure = support > 0.3
    # A doubtful step counts if the camera is seen to move at other times.
    is_moving = (is_sure & (lengths > _SLIGHT_STEP) & (lengths < _LEAP)).float().mean() > 0.25
    counts = is_sure | (is_moving & (support > -0.4) & (lengths < _LEAP))
    # A leap by a camera that mostly stands is someone crossing a plain wall, or a cut.
    return steps * (counts & ((lengths < _LEAP) | ((lengths * counts).median() > 0.015)))[:, None]


def _support(grey: Tensor, steps: Tensor, pixel: float) -> Tensor:
    """The share of the frame whose change each step explains, less the share that contradicts it."""
    soft = smooth(grey, pixel)
    soft = soft - soft.flatten(1).median(1).values[:, None, None]  # the exposure may drift
    before, after = (cell_means((soft[1:] - one).abs()) for one in (soft[:-1], moved(soft[None, :-1], steps)[0]))
    return (after < 0.85 * before - _FAINTEST_CHANGE).float().mean(1) - (after > 1.1 * before).float().mean(1)


def _peak(surface: Tensor) -> Tensor:
    """Where a periodic surface is highest, to a fraction of a pixel."""
    row, column = divmod(int(surface.argmax()), surface.shape[1])
    place = []
    for line, at in ((surface[:, column], row), (surface[row], column)):
        left, middle, right = line[at - 1], line[at], line[(at + 1) % len(line)]
        fraction = (right - left) / (2 * (2 * middle - left - right)).clamp(min=1e-12)
        place.append((at + len(line) // 2) % len(line) - len(line) // 2 + float(fraction))
    return surface.new_tensor(place)
