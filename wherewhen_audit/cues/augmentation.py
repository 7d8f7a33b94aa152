"""Adds and removes cues at random, so that they say nothing about the label. It needs only torch and SciPy."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue
from wherewhen_audit.cues.saving import cues_as_bytes, cues_from_bytes
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage.atomic import save_output

_SHARE = 0.5  # of the clips, which get a cue
_MOST_OF_A_KIND = 1.5  # in a clip, on average
_LOWEST, _HIGHEST = -0.25, 1.25  # an earlier transform may have overshot a little


class Augmentation:
    """Call it on a clip (3, T, H, W) or a batch (B, 3, T, H, W) in [0, 1]. It draws on torch's random state."""

    def __init__(self, cues: Mapping[str, Cue]) -> None:
        self._cues = dict(cues)
        self._by_aspect: dict[object, list[Cue]] = defaultdict(list)
        for cue in sorted(cues.values(), key=lambda cue: cue.kind.layer):
            self._by_aspect[cue.aspect].append(cue)

    @property
    def cues(self) -> dict[str, str]:
        """Descriptions, by `cue_id`."""
        return {cue_id: cue.description for cue_id, cue in self._cues.items()}

    def __repr__(self) -> str:
        return f"Augmentation({', '.join(self._cues) or 'no proven cue: clips stay as they are'})"

    def save(self, file: str | os.PathLike[str]) -> None:
        save_output(Path(file).expanduser(), cues_as_bytes(self._cues))

    @torch.no_grad()
    @cpu_by_default()
    def __call__(self, video: Tensor) -> Tensor:
        _check(video)
        if not self._cues or not video.numel():
            return video
        with torch.autocast(video.device.type, enabled=False):
            clips = [self._scrambled(clip.float()) for clip in (video if video.ndim == 5 else video[None])]
        return (torch.stack(clips) if video.ndim == 5 else clips[0]).to(video.dtype)

    def _scrambled(self, clip: Tensor) -> Tensor:
        if clip.shape[1] == 1:
            return self._scrambled(clip.expand(-1, 2, -1, -1))[:, :1]
        aspects = Counter(cues[0].kind.shown_as for cues in self._by_aspect.values())
        for cues in self._by_aspect.values():
            cue = cues[_random_below(len(cues))]
            share = min(_SHARE, _MOST_OF_A_KIND / aspects[cue.kind.shown_as])
            clip = cue.scrambled(Shot(str(_random_below(2**31)), "", clip), share).clamp(0, 1)
        return clip


def load_augmentation(file: str | os.PathLike[str]) -> Augmentation:
    """Load what `run.augmentation().save(file)` wrote. Needs neither the run nor Ray."""
    try:
        return Augmentation(cues_from_bytes(Path(file).expanduser().read_bytes()))
    except (OSError, ValueError) as error:
        raise AuditError(
            f"{file} is not a saved augmentation ({error}). Write one with run.augmentation().save."
        ) from None


def _random_below(limit: int) -> int:
    return int(torch.randint(limit, (), device="cpu"))


def _check(video: Tensor) -> None:
    rule = "The augmentation takes floats (3, T, H, W) or (B, 3, T, H, W) in [0, 1], before any normalisation"
    if not isinstance(video, Tensor):
        raise AuditError(f"{rule}, and got a {type(video).__name__}.")
    if video.ndim not in (4, 5) or video.shape[-4] != 3 or not video.is_floating_point():
        raise AuditError(f"{rule}, and got {video.dtype} of shape {tuple(video.shape)}.")
    low, high = map(float, video.aminmax()) if video.numel() else (0, 1)
    if not _LOWEST <= low <= high <= _HIGHEST:
        raise AuditError(f"{rule}, and got values from {low:.3g} to {high:.3g}.")
