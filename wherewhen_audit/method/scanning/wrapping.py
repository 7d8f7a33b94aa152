"""What an editor wraps around footage, and says nothing of the recording: plain bars, and blank frames."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_TOLERANCE = (1.5 / 255, 8 / 255)  # within which pixels are of one colour; least in the darkest clips
_BLANK_SHARE, _PLAIN_SHARE, _BUSY_SHARE = 0.98, 0.8, 0.5  # of a frame's pixels, that have its median colour
_FADED_CONTRAST = 0.25  # of the clip's usual contrast
_WIDEST_BAR = 0.45
_BAR_SHARE, _LETTERED_SHARE, _EDGE_STEP = 0.88, 0.5, 0.25  # of a line's pixels, that have the bar's colour


class Unwrapped(NamedTuple):
    video: Tensor  # (3, T, H, W), stretched back over the whole frame
    bars: Tensor  # (4,): their widths at the top, bottom, left and right, as shares of the frame
    is_blank: Tensor  # (T,)


def unwrapped(video: Tensor) -> Unwrapped:
    """Of one clip (3, T, H, W). A frame that lacks the clip's bars, such as a title card, is left whole."""
    tolerance = (0.15 * _contrasts(video).median()).clamp(*_TOLERANCE)
    is_shown = _flat_shares(video, tolerance) < _BLANK_SHARE
    box, has_bars = [0, video.shape[2], 0, video.shape[3]], torch.ones_like(is_shown)
    # Twice over, since the bars of one axis hide the edge of those of the other.
    for side in (*range(4), *range(2)) if is_shown.any() else ():
        inner = video[:, :, box[0] : box[1], box[2] : box[3]]
        lines = inner if side < 2 else inner.transpose(2, 3)
        if box[side] == (0, video.shape[2 + side // 2])[side % 2]:
            widest = int(_WIDEST_BAR * video.shape[2 + side // 2])
            pixels, has_bar = _bar(lines.flip(2) if side % 2 else lines, is_shown, tolerance, widest)
            box[side] += -pixels if side % 2 else pixels
            has_bars &= has_bar
    height, width = video.shape[2:]
    bars = video.new_tensor([box[0] / height, 1 - box[1] / height, box[2] / width, 1 - box[3] / width])
    if bars.any():
        inner = functional.interpolate(video[:, :, box[0] : box[1], box[2] : box[3]], (height, width), mode="bilinear")
        video = torch.where(has_bars[:, None, None], inner, video)
    return Unwrapped(video, bars, _is_blank(video, tolerance))


def _bar(lines: Tensor, is_shown: Tensor, tolerance: Tensor, widest: int) -> tuple[int, Tensor]:
    """How many of the first lines of (3, T, lines, W) are a bar, and which frames have it.

    A bar may hold a logo or subtitles, and ends at a straight edge, which a plain wall or sky does not.
    """
    colour = lines[:, is_shown, 0].flatten(1).median(1).values
    shares = ((lines[:, :, : widest + 3] - colour[:, None, None, None]).abs().amax(0) <= tolerance).float().mean(2)
    usual = shares[is_shown].quantile(0.5, 0, interpolation="higher").tolist()
    for count in range(1, len(usual) - 2):
        if usual[count - 1] < _LETTERED_SHARE:
            break
        # The next line is a blend of both, and goes with the bar.
        last, blend, first = usual[count - 1 : count + 2]
        is_edge = last >= _BAR_SHARE and blend < last - 0.05 and first < last - _EDGE_STEP
        if is_edge and max(usual[count + 1 : count + 1 + widest // 4]) < last - 0.05:
            return count + 1, shares[:, :count].mean(1) > _PLAIN_SHARE
    return 0, torch.ones_like(is_shown)


def _is_blank(video: Tensor, tolerance: Tensor) -> Tensor:
    """Of one colour; or, unlike the rest of the clip, faded or plain but for some lettering."""
    flat, contrasts = _flat_shares(video, tolerance), _contrasts(video)
    is_empty = contrasts < _TOLERANCE[0] / 2
    if is_empty.all():
        return is_empty
    is_plain = (flat > _PLAIN_SHARE) & (flat[~is_empty].median() < _BUSY_SHARE)
    return is_empty | is_plain | (contrasts < _FADED_CONTRAST * contrasts[~is_empty].median())


def _contrasts(video: Tensor) -> Tensor:
    return video.flatten(2).std(2).amax(0)


def _flat_shares(video: Tensor, tolerance: Tensor) -> Tensor:
    pixels = video[:, :, ::2, ::2].flatten(2)
    return ((pixels - pixels.median(2, keepdim=True).values).abs().amax(0) <= tolerance).float().mean(1)
