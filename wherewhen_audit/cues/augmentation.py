"""Adds and removes cues at random, so that they say nothing about the label. It needs only torch and SciPy."""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, random_below
from wherewhen_audit.cues.motion_parts import parted_by_motion
from wherewhen_audit.cues.saving import cues_as_bytes, cues_from_bytes, is_for_bgr
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage.atomic import save_output

_SHARE = 0.5  # of the clips, which get a cue
_MOST_OF_A_KIND = 1.5  # in a clip, on average
_RECENT_CLIPS = 8
_LOWEST, _HIGHEST = -0.25, 1.25  # an earlier transform may have overshot a little


class Augmentation:
    """Call it on a clip (3, T, H, W) or a batch (B, 3, T, H, W) in [0, 1]. It draws on torch's random state.

    It holds no audited clip's picture. A clip's new background comes from another in its batch, or if it comes
    alone, from one of the last few that did.
    """

    def __init__(self, cues: Mapping[str, Cue], *, is_bgr: bool = False) -> None:
        self._cues, self._is_bgr = {cue_id: cue.without_footage() for cue_id, cue in cues.items()}, is_bgr
        self._by_aspect: dict[object, list[Cue]] = defaultdict(list)
        for cue in sorted(self._cues.values(), key=lambda cue: cue.kind.layer):
            self._by_aspect[cue.aspect].append(cue)
        self._recent: deque[Shot] = deque(maxlen=_RECENT_CLIPS * any(cue.holds_footage for cue in cues.values()))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_recent": deque(maxlen=self._recent.maxlen)}

    @property
    def cues(self) -> dict[str, str]:
        """Descriptions, by `cue_id`."""
        return {cue_id: cue.description for cue_id, cue in self._cues.items()}

    def __repr__(self) -> str:
        return f"Augmentation({', '.join(self._cues) or 'no proven cue: clips stay as they are'})"

    def save(self, file: str | os.PathLike[str]) -> None:
        save_output(Path(file).expanduser(), cues_as_bytes(self._cues, is_bgr=self._is_bgr))

    @torch.no_grad()
    @cpu_by_default()
    def __call__(self, video: Tensor) -> Tensor:
        _check(video)
        if not self._cues or not video.numel():
            return video
        batch = (video if video.ndim == 5 else video[None]).float()
        batch = batch.flip(1) if self._is_bgr else batch
        frames = batch.shape[2]
        clips = batch.expand(-1, -1, 2, -1, -1) if frames == 1 else batch
        shots = [Shot("", "", clip, segmenter=parted_by_motion) for clip in clips]
        with torch.autocast(video.device.type, enabled=False):
            donors = shots if len(shots) > 1 else list(self._recent)
            batch = torch.stack([self._scrambled(shot, [one for one in donors if one is not shot]) for shot in shots])
        if len(shots) == 1 and self._recent.maxlen:
            self._recent.append(replace(shots[0], source=shots[0].video.clone()))
        batch = (batch.flip(1) if self._is_bgr else batch)[:, :, :frames]
        return (batch if video.ndim == 5 else batch[0]).to(video.dtype)

    def _scrambled(self, original: Shot, donors: list[Shot]) -> Tensor:
        aspects = Counter(cues[0].kind.shown_as for cues in self._by_aspect.values())
        clip, measurements = original.video, original.measurements  # which hold until an edit changes the clip
        for cues in self._by_aspect.values():
            if cue := _supplied(cues[random_below(len(cues))], donors):
                share = min(_SHARE, _MOST_OF_A_KIND / aspects[cue.kind.shown_as])
                shot = replace(original, clip_id=str(random_below(2**31)), source=clip, measurements=measurements)
                edited = cue.scrambled(shot, share)
                clip, measurements = edited.clamp(0, 1), measurements if edited is clip else {}
        return clip


def _supplied(cue: Cue, donors: list[Shot]) -> Cue | None:
    if not cue.holds_footage:
        return cue
    order = torch.randperm(len(donors), device="cpu").tolist()
    return next(filter(None, (cue.with_footage_of(donors[place]) for place in order)), None)


def load_augmentation(file: str | os.PathLike[str]) -> Augmentation:
    """Load what `run.augmentation().save(file)` wrote. Needs neither the run nor Ray."""
    try:
        content = Path(file).expanduser().read_bytes()
        return Augmentation(cues_from_bytes(content), is_bgr=is_for_bgr(content))
    except (OSError, ValueError) as error:
        raise AuditError(
            f"{file} is not a saved augmentation ({error}). Write one with run.augmentation().save."
        ) from None


def _check(video: Tensor) -> None:
    rule = "The augmentation takes floats (3, T, H, W) or (B, 3, T, H, W) in [0, 1], before any normalisation"
    if not isinstance(video, Tensor):
        raise AuditError(f"{rule}, and got a {type(video).__name__}.")
    if video.ndim not in (4, 5) or video.shape[-4] != 3 or not video.is_floating_point():
        raise AuditError(f"{rule}, and got {video.dtype} of shape {tuple(video.shape)}.")
    low, high = map(float, video.aminmax()) if video.numel() else (0, 1)
    if not _LOWEST <= low <= high <= _HIGHEST:
        raise AuditError(f"{rule}, and got values from {low:.3g} to {high:.3g}.")
