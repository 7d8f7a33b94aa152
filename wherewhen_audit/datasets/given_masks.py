"""The user's own masks, which come before any segmenter's: a manifest's, a Dataset's, or VISOR's."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wherewhen_audit.datasets.clips import MASK_NAMES, Clip, ClipSet
from wherewhen_audit.datasets.item_masks import item_segments
from wherewhen_audit.datasets.readers.visor import visor_files, visor_segments
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.schemas.segments import ObjectOnly, Segments
from wherewhen_audit.storage import files

_HASHED_CLIPS = 4


@dataclass(frozen=True)
class GivenMasks:
    sampling: Sampling | None = None
    root: str = ""
    columns: tuple[str, ...] = ()  # of the manifest, among `MASK_NAMES`
    visor: Mapping[str, str] | None = None  # a file for each video
    sha256: str = ""  # by which a change in them is noticed; empty if there are none
    covers_all: bool = False  # whether every clip has its actor's
    seems_to_cover_all: bool = False  # going by a few items
    fault: str = ""  # for which they are all ignored

    def of(self, clip: Clip, known: Mapping[str, Any]) -> Segments | None:
        """`known` has the columns that came with the clip's frames. Raises ClipError."""
        if self.sampling is None:
            return None
        if known.get("item_masks_fault"):
            raise ClipError(known["item_masks_fault"])
        shape = (self.sampling.num_frames, *self.sampling.frame_size)
        if own := item_segments(known, shape):
            return own
        if paths := self.paths(clip):
            from wherewhen_audit.datasets.video.mask_files import read_masks

            found = dict(zip(paths, read_masks(clip, list(paths.values()), self.sampling), strict=True))
            return (Segments if "mask" in found else ObjectOnly)(
                *(found.get(name, np.zeros(shape, bool)) for name in MASK_NAMES)
            )
        if self.visor and (file := self.visor.get(clip.metadata.get("video_id", clip.source_group))):
            return visor_segments(file, known["frame_times"], self.sampling)
        return None

    def paths(self, clip: Clip) -> dict[str, str]:
        cells = {name: clip.metadata.get(name, "").replace("\\", "/") for name in self.columns}
        return {name: files.join(self.root, cell) for name, cell in cells.items() if cell}


NO_MASKS = GivenMasks()


def masks_of_items(sampled: list[dict[str, Any]], sampling: Sampling) -> GivenMasks:
    """From the columns of a Dataset's first few items. If none of their masks fits, those are of something else."""
    found = [one["item_masks"] for one in sampled if "item_masks" in one]
    if not found and (faults := [one["item_masks_fault"] for one in sampled if one]):
        return GivenMasks(fault=faults[0])
    sha256 = hashlib.sha256(b"".join(found)).hexdigest() if found else ""
    return GivenMasks(sampling, sha256=sha256, seems_to_cover_all=all(one.get("item_has_actor") for one in sampled))


def masks_in_files(dataset: ClipSet, sampling: Sampling, visor: str | None, *, is_whole: bool = True) -> GivenMasks:
    """A column is one of masks only if it holds paths: `mask` may as well say whether someone wears one."""

    def holds_paths(name: str) -> bool:
        cells = list({cell: None for clip in dataset.clips if (cell := clip.metadata.get(name))})[:20]
        are_long = (len(cell) > 3 and ("/" in cell or files.suffix_of(cell)[1:2].isalpha()) for cell in cells)
        return any(are_long) or any(files.is_folder(files.join(dataset.root, cell)) for cell in cells)

    outlines = visor_files(visor, dataset) if visor else None
    if visor and not outlines and is_whole:
        raise AuditError(
            f"--visor {visor} has no file such as P01_01_interpolations.json for any of the dataset's videos. Give the "
            "folder into which VISOR's dense annotations are unzipped."
        )
    masks = GivenMasks(sampling, dataset.root, tuple(filter(holds_paths, MASK_NAMES)), outlines)
    if not is_whole:
        return masks
    given = sorted((clip for clip in dataset.clips if masks.paths(clip)), key=lambda clip: clip.clip_id)
    paths = [*(path for clip in given for path in masks.paths(clip).values()), *(masks.visor or {}).values()]
    digest = hashlib.sha256(repr([(files.name_of(path), files.info(path).size) for path in paths]).encode())
    present, faults = [clip for clip in given if clip.clip_id not in dataset.absent_clip_ids], []
    for clip in (tried := present[:: len(present) // _HASHED_CLIPS + 1]):
        try:
            digest.update(((found := masks.of(clip, {})) and found.as_bytes()) or b"")
        except ClipError as error:  # it fails alone, later
            faults.append(str(error))
    if faults and len(faults) == len(tried) and not visor:
        return GivenMasks(fault=faults[0])
    covers_all = all("mask" in masks.paths(clip) for clip in dataset.clips)
    return replace(masks, sha256=digest.hexdigest() if paths else "", covers_all=covers_all)
