"""The options --suspect-box, --suspect-picture, --suspect-edits and --cues-from, as cues to test."""

import runpy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from wherewhen_audit.cues.kinds.overlay import Overlay
from wherewhen_audit.cues.kinds.region import MOST_AREA
from wherewhen_audit.cues.kinds.user_edits import UserEdit, UserEdits
from wherewhen_audit.cues.saving import cues_as_bytes
from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.pixels import box_region
from wherewhen_audit.models.families.blaming import blaming_user_code
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.models.videos import varied_video
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.stored_cues import stored_cues
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.cue_records import Suspicion
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.storage.parts import checksum_of
from wherewhen_audit.storage.run_folder import RunFolder

_WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class GivenCue:
    suspicion: Suspicion
    saved: bytes | None = None
    edits: UserEdits | None = None
    is_from_pixels: bool = False  # in the other run


def read_given_cues(config: RunConfig, sampling: Sampling, folder: RunFolder) -> list[GivenCue]:
    given = list(_suspected(config, sampling))
    for one in stored_cues(StoredRun(folder.at(config.cues_from), {}, ()))[0] if config.cues_from else ():
        suspicion = Suspicion(name=f"earlier_{one.name}", sha256=one.sha256, only_in=(one.head, one.class_name))
        given.append(GivenCue(suspicion, one.saved, is_from_pixels=one.origin == "pixels"))
    if config.withdraw:
        # Not what the user gives only now: it may take the name of the one that it was meant to replace.
        known = [one.suspicion for one in given if one.suspicion.only_in]
        known += folder.read_record().suspicions if folder.exists() else []
        for word in (word for word in config.withdraw if not any(one.is_called(word) for one in known)):
            names = ", ".join(dict.fromkeys(one.name for one in known if not one.is_withdrawn)) or "none"
            raise AuditError(
                f"--withdraw {word!r}: {folder.location} has no such suspect. It has {names}. "
                "Give such a name, or leave the option out."
            )
    return given


def _suspected(config: RunConfig, sampling: Sampling) -> Iterator[GivenCue]:
    region = box_region(config.suspect_box or _WHOLE_FRAME, sampling.frame_size)
    if file := config.suspect_picture:
        overlay = Overlay.of_picture(f"the picture {Path(file).name}", _picture(file), region)
        if overlay.patch[3].min() > 0.99:
            raise AuditError(f"{file} would cover the whole frame. Say where it goes with --suspect-box.")
        suspicion = Suspicion(name="suspected_picture", sha256=_sha256(overlay.patch))
        yield GivenCue(suspicion, cues_as_bytes({suspicion.name: overlay}))
    elif config.suspect_box:
        if region.float().mean() > MOST_AREA:
            raise AuditError(
                f"--suspect-box covers {region.float().mean():.0%} of the frame, action and all. Give a smaller one."
            )
        yield GivenCue(Suspicion(name="suspected_box", sha256=_sha256(region), box=config.suspect_box))
    if given := config.suspect_edits:
        add, remove = _edits_in(Path(given)) if isinstance(given, str) else given
        clip = varied_video((sampling.num_frames, *sampling.frame_size), 1)[0]
        added = _checked(add, "add", clip)
        shown = torch.stack([added, _checked(remove, "remove", added), _checked(remove, "remove", clip)])
        suspicion = Suspicion(
            name="suspected_edits", sha256=_sha256(shown), edits=str(config.model_dump()["suspect_edits"])
        )
        yield GivenCue(suspicion, edits=UserEdits("what your edits add and remove", add, remove))


def _sha256(shown: Tensor) -> str:
    return checksum_of((shown * 255).round().int().numpy().tobytes())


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
