"""Which clips of a class are cuts of one recording, where the dataset does not say. It needs no network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.scanning.looks import colour_histograms
from wherewhen_audit.method.scanning.relatives import first_connected

_LAYOUT_CELLS = 8
_LAYOUT_BYTES = 3 * _LAYOUT_CELLS**2
_LEAST_EXCESS = 0.3  # of the way from the strangers' similarity to 1
_LEAST_BAR, _LEAST_LAYOUT, _LEAST_CONTRAST = 0.2, 0.3, 0.01
_SETTING_CLIPS, _SETTING_SHARE = 12, 0.25  # beyond both, linked clips share a place and not a recording
_STRANGER_QUANTILE = 0.62  # of its own class, so that a recording may be up to a third of that
_STRANGERS, _BLOCK_CLIPS = 300, 4000


def palettes(video: Tensor) -> list[bytes]:
    """For each clip of (N, 3, T, H, W), on the CPU: its colours, and a tiny picture of where they lie."""
    layouts = functional.adaptive_avg_pool2d(video.mean(2), _LAYOUT_CELLS).flatten(1)
    values = (torch.cat([colour_histograms(video), layouts], 1).clamp(0, 1) * 255).round().byte()
    return [row.tobytes() for row in values.numpy()]


def first_of_recording(clips: Sequence[bytes], labels: Sequence[str]) -> np.ndarray:
    """For each palette, the place of the first that is linked to it.

    A link takes a layout in common, and colours that are far more alike than those of other classes' clips, or of most
    of the class's own. So a look that a whole class has is no recording.
    """
    values = torch.tensor(np.frombuffer(b"".join(clips), np.uint8)).view(len(clips), -1)
    centre = values[:: len(clips) // 4096 + 1, :-_LAYOUT_BYTES].float().mean(0)
    classes, firsts = np.unique(labels, return_inverse=True)[1], np.arange(len(clips))

    def colours(places: np.ndarray) -> Tensor:
        return functional.normalize(values[places, :-_LAYOUT_BYTES] - centre)

    for members in (np.flatnonzero(classes == number) for number in range(classes.max() + 1)):
        others = np.setdiff1d(np.arange(0, len(clips), len(clips) // _STRANGERS + 1), members)
        for own in np.array_split(members, len(members) // _BLOCK_CLIPS + 1):
            ours = colours(own)
            similarity, foreign = ours @ ours.T, (ours @ colours(others).T).sort(1).values
            in_class = similarity.kthvalue(max(1, round(_STRANGER_QUANTILE * len(own))), 1).values
            bar = torch.stack([in_class, foreign[:, -8:-2].mean(1)]).nan_to_num().amax(0).clamp(min=_LEAST_BAR)
            bar = (bar[:, None] + bar) / 2
            is_linked = (similarity - bar > _LEAST_EXCESS * (1 - bar) + 1e-3) & _share_a_layout(values[own])
            first = first_connected(is_linked.numpy())
            is_setting = np.bincount(first)[first] > max(_SETTING_CLIPS, _SETTING_SHARE * len(own))
            firsts[own] = np.where(is_setting, own, own[first])
    return firsts


def _share_a_layout(values: Tensor) -> Tensor:
    """Each pair. A flat picture has none."""
    layouts = values[:, -_LAYOUT_BYTES:].unflatten(1, (3, -1)) / 255
    layouts = (layouts - layouts.mean(2, keepdim=True)).flatten(1)
    unit = functional.normalize(layouts) * (layouts.std(1, keepdim=True) > _LEAST_CONTRAST)
    return unit @ unit.T > _LEAST_LAYOUT
