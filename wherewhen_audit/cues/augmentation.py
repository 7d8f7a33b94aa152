"""Adds and removes cues at random, so that they say nothing about the label. It needs no segmenter."""

import copy
import os
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from wherewhen_audit.cues.cue import Cue
from wherewhen_audit.cues.kinds.scene import Scene
from wherewhen_audit.cues.likely_actor import guessed_parts, guessed_scene
from wherewhen_audit.cues.preview import PREVIEW_CLIPS, PREVIEW_DRAWS, preview_grid
from wherewhen_audit.cues.saving import cues_as_bytes, cues_from_bytes, saved_with
from wherewhen_audit.cues.scrambler import Scrambler
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage.atomic import save_output

_USUAL_SWAP_SHARE = 0.5  # more than with a segmenter, since some of the old background stays
_RECENT_CLIPS = 8
_LOWEST, _HIGHEST = -0.25, 1.25  # an earlier transform may have overshot a little


class Augmentation:
    """Call it on a clip (3, T, H, W) or a batch (B, 3, T, H, W) in [0, 1]. It draws on torch's random state.

    It holds no audited clip's picture. A clip's new background comes from another in its batch, or if it comes
    alone, from one of the last few that did.
    """

    def __init__(self, cues: Mapping[str, Cue], strength: float | None = None, *, is_bgr: bool = False) -> None:
        self._cues = {cue_id: cue.without_footage() for cue_id, cue in cues.items()}
        self._scrambler = Scrambler(self._cues.values(), strength, _USUAL_SWAP_SHARE)
        self._strength, self._is_bgr = None if strength is None else float(strength), is_bgr
        self._recent: deque[Shot] = deque(maxlen=_RECENT_CLIPS * bool(self._scrambler.swaps))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_recent": deque(maxlen=self._recent.maxlen)}

    @property
    def cues(self) -> dict[str, str]:
        """Descriptions, by `cue_id`."""
        return {cue_id: cue.description for cue_id, cue in self._cues.items()}

    def __repr__(self) -> str:
        return f"Augmentation({', '.join(self._cues) or 'no proven cue: clips stay as they are'})"

    def save(self, file: str | os.PathLike[str]) -> None:
        about = {"channels": "bgr" if self._is_bgr else None, "strength": self._strength}
        save_output(Path(file).expanduser(), cues_as_bytes(self._cues, about))

    def preview(self, video: Tensor, file: str | os.PathLike[str] | None = None) -> Image.Image:
        """A grid of a batch's clips as they will be trained on, which is also written to `file`: a .png, or a .gif."""
        _check(video)
        batch = (video if video.ndim == 5 else video[None]).cpu()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            draws = torch.stack([batch, *(copy.copy(self)(batch) for _ in range(PREVIEW_DRAWS))], 1)[:PREVIEW_CLIPS]
        return preview_grid([row.unbind() for row in (draws.flip(2) if self._is_bgr else draws)], file)

    @torch.no_grad()
    @cpu_by_default()
    def __call__(self, video: Tensor) -> Tensor:
        _check(video)
        if not self._cues or not video.numel() or self._strength == 0:
            return video
        batch = (video if video.ndim == 5 else video[None]).float()
        batch = batch.flip(1) if self._is_bgr else batch
        frames = batch.shape[2]
        clips = batch.expand(-1, -1, 2, -1, -1) if frames == 1 else batch
        shots = [Shot("", "", clip, segmenter=guessed_parts) for clip in clips]
        with torch.autocast(video.device.type, enabled=False):
            donors = shots if len(shots) > 1 else list(self._recent)
            batch = torch.stack([self._scrambled(shot, [one for one in donors if one is not shot]) for shot in shots])
        if len(shots) == 1 and self._recent.maxlen:
            self._recent.append(replace(shots[0], source=shots[0].video.clone()))
        batch = (batch.flip(1) if self._is_bgr else batch)[:, :, :frames]
        return (batch if video.ndim == 5 else batch[0]).to(video.dtype)

    def _scrambled(self, shot: Shot, donors: list[Shot]) -> Tensor:
        is_swapped, is_edited = self._scrambler.chosen(float(torch.rand((), device="cpu")))
        video = self._scrambler.swapped(shot, partial(_supplied, donors)) if is_swapped else shot.video
        return self._scrambler.edited(video) if is_edited else video


def _supplied(donors: list[Shot], cue: Cue) -> Cue | None:
    for donor in (donors[place] for place in torch.randperm(len(donors), device="cpu").tolist()):
        if not isinstance(cue, Scene):
            given = cue.with_footage_of(donor)
        else:
            given = None if (scene := guessed_scene(donor)) is None else cue.with_part(scene)
        if given:
            return given
    return None


def load_augmentation(file: str | os.PathLike[str]) -> Augmentation:
    """Load what `run.augmentation().save(file)` wrote. Needs neither the run nor Ray."""
    try:
        content = Path(file).expanduser().read_bytes()
        cues, about = cues_from_bytes(content), saved_with(content)
        return Augmentation(cues, about.get("strength"), is_bgr=about.get("channels") == "bgr")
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
