"""A pretrained segmenter: where its files are, and what it makes of a clip."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.families.huggingface import locate_repository
from wherewhen_audit.models.families.huggingface_processor import read_json
from wherewhen_audit.models.segmenters.detected_people import DetectedPeople
from wherewhen_audit.models.segmenters.outliner import Outliner
from wherewhen_audit.models.segmenters.people import People
from wherewhen_audit.models.segmenters.pictures import brightened, snapped
from wherewhen_audit.models.segmenters.repositories import DETECTOR, OUTLINER, PATCHES, how_to_copy
from wherewhen_audit.schemas.segments import Segments

SMALLEST_SIDE_PIXELS = 56  # under which no network makes out a person
_MOST_FRAMES = 16  # that are looked at. Those between take their neighbours' masks
_LIKELY, _SURE = 0.5, 0.75  # a person is likely throughout, and sure somewhere
_LIKELY_HAND = 0.3  # fingers among things are easily lost
_LIKELY_HELD, _SURELY_HELD = 0.3, 0.5
_PATCH_FEATURES = 384  # for which the layers were fitted
_LEAST_SHOWN = 0.25  # of the frames
_MOST_HEAD = 0.01  # of the actor, in first-person video


class Segmenter(nn.Module):
    def __init__(self, people: People | DetectedPeople) -> None:
        super().__init__()
        self.people = people

    @torch.no_grad()
    def sees_people(self, video: Tensor) -> bool:
        """At a glance."""
        person = self.people(brightened(video.clamp(0, 1).transpose(0, 1)[[video.shape[1] // 2]]))[0]
        return bool((person > _SURE).float().mean() > 0.005)

    @torch.no_grad()
    def forward(self, video: Tensor) -> Segments | None:
        """From (3, T, H, W) in [0, 1]. None if it finds no actor."""
        count, device = video.shape[1], next(self.parameters()).device
        looked_at = np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(int)
        frames = brightened(video.clamp(0, 1).transpose(0, 1)[looked_at].to(device))
        person, head, held = self.people(frames)
        outlined = snapped(person, frames)
        actor = _regions(outlined > _LIKELY, person > _SURE)
        if actor.any((1, 2)).mean() < _LEAST_SHOWN:
            return None
        things = np.zeros_like(actor)
        if _is_first_person(actor, (head > 0.5).cpu().numpy()):
            actor = _regions(outlined > _LIKELY_HAND, person > _SURE)
            is_likely = snapped(held, frames) > (person - 0.45).clamp(min=_LIKELY_HELD)  # fingers stay the actor's
            reach = max(1, round(0.02 * min(actor.shape[1:])))
            touched = torch.from_numpy(ndimage.maximum_filter(actor, 2 * reach + 1, axes=(1, 2)))
            things = _regions(is_likely, held > _SURELY_HELD, touched)
        places = np.interp(np.arange(count), looked_at, np.arange(len(looked_at)))
        before, after = np.floor(places).astype(int), np.ceil(places).astype(int)
        actor, things = (one[before] | one[after] for one in (actor & ~things, things))
        return Segments(actor, things & ~actor)


def _regions(likely: Tensor, *meeting: Tensor) -> np.ndarray:
    """Those of each frame that meet all of these."""
    within_frames = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
    regions, _ = ndimage.label(likely.cpu().numpy(), within_frames)
    return np.all([regions > 0, *(np.isin(regions, regions[one.cpu().numpy()]) for one in meeting)], 0)


def _is_first_person(actor: np.ndarray, head: np.ndarray) -> bool:
    """Arms with no head reach in from the bottom or a side."""
    reaches_in = actor[:, -1].any(1) | actor[:, :, [0, -1]].any((1, 2))
    return bool((head & actor).sum() < _MOST_HEAD * actor.sum() and reaches_in.sum() > 0.5 * actor.any((1, 2)).sum())


@dataclass(frozen=True)
class SegmenterFiles:
    names: tuple[str, ...]  # of DINOv2, or of a detector and an outliner: pinned Hub ids, or folders
    folders: tuple[Path, ...]  # on the driver

    def sha256(self) -> str:
        """Empty for what comes from the Hub, where the revision says it all."""
        digest = hashlib.sha256()
        own = [folder for name, folder in zip(self.names, self.folders, strict=True) if name == str(folder)]
        for file in (file for folder in own for file in sorted(folder.iterdir()) if file.is_file()):
            with file.open("rb") as opened:
                digest.update(hashlib.file_digest(opened, "sha256").digest())
        return digest.hexdigest() if own else ""

    def load(self, device: torch.device) -> Segmenter:
        """A worker that cannot see the driver's files fetches its own."""
        pairs = zip(self.names, self.folders, strict=True)
        finder, *outliner = (folder if folder.is_dir() else _located(name)[1] for name, folder in pairs)
        return Segmenter(DetectedPeople(finder, Outliner(*outliner)) if outliner else People(finder)).to(device)


def locate_segmenter(given: str) -> SegmenterFiles:
    """`given` is an id or a folder: of DINOv2, a detector or SAM 2, or of the last two with a comma between."""
    parts = [given] if Path(given).is_dir() else [part.strip() for part in given.split(",")]
    found = {_role(folder): (name, folder) for name, folder in map(_located, parts)}
    if len(found) < len(parts) or (PATCHES in found and len(found) > 1):
        raise AuditError(f"--segmenter {given} names models that do not go together. Give one detector and one SAM 2.")
    used = [found.get(role) or _located(role) for role in ((PATCHES,) if PATCHES in found else (DETECTOR, OUTLINER))]
    return SegmenterFiles(*zip(*used, strict=True))


def _located(name: str) -> tuple[str, Path]:
    try:
        folder = locate_repository(name, "--segmenter ")
    except AuditError:
        if name not in (PATCHES, DETECTOR, OUTLINER):
            raise
        raise AuditError(
            f"The segmenter's weights are not in the cache, and could not be downloaded. {how_to_copy(name)}"
        ) from None
    return str(folder) if Path(name).expanduser().is_dir() else f"{name.partition('@')[0]}@{folder.name}", folder


def _role(folder: Path) -> str:
    """The default whose place this network takes."""
    config = read_json(folder / "config.json")
    if config.get("model_type") == "dinov2" and config.get("hidden_size") != _PATCH_FEATURES:
        raise AuditError(f"--segmenter {folder} is a DINOv2 of another size. Give {PATCHES.partition('@')[0]}.")
    return {"dinov2": PATCHES, "sam2": OUTLINER, "sam2_video": OUTLINER}.get(config.get("model_type", ""), DETECTOR)
