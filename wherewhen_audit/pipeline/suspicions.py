"""The options --suspect-box, --suspect-picture and --suspect-edits, as cues to test."""

import hashlib
import runpy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.cues.cue import Cue, Proposer, Shots
from wherewhen_audit.method.cues.patches import MOST_AREA, propose_box
from wherewhen_audit.method.cues.suspicions import UserEdit, UserEdits, box_region, picture_overlay
from wherewhen_audit.models.families.user_network import blaming_user_code
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.models.videos import varied_video
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import Sampling

_WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


@dataclass
class Suspicions:
    proposers: dict[str, Proposer] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)  # of what each one does

    def add(self, name: str, propose: Proposer, shown: Tensor) -> None:
        self.proposers[name] = propose
        self.hashes[name] = hashlib.sha256((shown * 255).round().int().numpy().tobytes()).hexdigest()[:16]


def read_suspicions(config: RunConfig, sampling: Sampling) -> Suspicions:
    found, region = Suspicions(), box_region(config.suspect_box or _WHOLE_FRAME, sampling.frame_size)
    if file := config.suspect_picture:
        overlay = picture_overlay(f"the picture {Path(file).name}", _picture(file), region)
        if overlay.patch[3].min() > 0.99:
            raise AuditError(f"{file} would cover the whole frame. Say where it goes with --suspect-box.")
        found.add("suspected_picture", partial(as_given, overlay), overlay.patch)
    elif config.suspect_box:
        if region.float().mean() > MOST_AREA:
            raise AuditError(
                f"--suspect-box covers {region.float().mean():.0%} of the frame, action and all. Give a smaller one."
            )
        found.add("suspected_box", partial(propose_box, region), region)
    if given := config.suspect_edits:
        edits = _edits_in(Path(given)) if isinstance(given, str) else given
        clip = varied_video((sampling.num_frames, *sampling.frame_size), 1)[0]
        added = _checked(edits[0], "add", clip)
        shown = torch.stack([added, _checked(edits[1], "remove", added), _checked(edits[1], "remove", clip)])
        found.add("suspected_edits", partial(as_given, UserEdits("what your edits add and remove", *edits)), shown)
    return found


def as_given(cue: Cue, own: Shots, others: Shots) -> Cue:
    return cue


def _picture(file: str) -> Tensor:
    try:
        picture = ImageOps.exif_transpose(Image.open(file)).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError):
        raise AuditError(f"--suspect-picture {file} cannot be read as a picture. Give a PNG or JPEG file.") from None
    return torch.tensor(np.asarray(picture)).permute(2, 0, 1) / 255


def _edits_in(file: Path) -> tuple[UserEdit, UserEdit]:
    if not file.is_file():
        raise AuditError(f"--suspect-edits {file} does not exist. Give a Python file that defines add and remove.")
    with seeded(), blaming_user_code(f"Importing {file} failed"):
        names = runpy.run_path(str(file), run_name="wherewhen_user_edits")
    for name in ("add", "remove"):
        if not callable(names.get(name)):
            raise AuditError(f"{file} has no function {name}. Define add(video) and remove(video).")
    return names["add"], names["remove"]


def _checked(edit: UserEdit, name: str, clip: Tensor) -> Tensor:
    rule = f"It takes and returns a tensor (3, T, H, W) = {tuple(clip.shape)} in [0, 1]."
    with seeded(), torch.no_grad(), blaming_user_code(f"The suspected edit {name} failed", rule):
        edited = edit(clip.clone())
    if not isinstance(edited, Tensor) or edited.shape != clip.shape:
        got = f"shape {tuple(edited.shape)}" if isinstance(edited, Tensor) else type(edited).__name__
        raise AuditError(f"The suspected edit {name} returned {got}. {rule}")
    if not edited.float().abs().mean() < 2:
        raise AuditError(f"The suspected edit {name} returned values up to {float(edited.max()):.4g}. {rule}")
    return edited.to(clip)
