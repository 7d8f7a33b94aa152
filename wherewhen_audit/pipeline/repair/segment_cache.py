"""A training set's masks and empty scenes on disk, a file for each clip. Any number of processes may fill it."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from wherewhen_audit.cues.likely_actor import cleared_scene, guessed_parts, guessed_scene
from wherewhen_audit.cues.shot import Shot, stored_parts
from wherewhen_audit.datasets.frames import frames_checksum
from wherewhen_audit.datasets.item_masks import item_segments, mask_columns, masks_in
from wherewhen_audit.datasets.item_randomness import read_repeatably
from wherewhen_audit.datasets.item_videos import ItemVideos
from wherewhen_audit.datasets.torch_items import signature
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.models.videos import as_frames
from wherewhen_audit.pipeline.inputs.segmenting import segmented
from wherewhen_audit.pipeline.repair.segments import loaded_segmenter
from wherewhen_audit.schemas.segments import MOTION, ObjectOnly, Segments
from wherewhen_audit.schemas.signatures import same_signature
from wherewhen_audit.storage.atomic import write_whole
from wherewhen_audit.text import describe

_REVISION = 2  # raise it with any change in what a file holds
_WITNESSES = 12


class Witness(NamedTuple):
    """One of a few clips by which a training set is known."""

    position: int
    signature: list[float]
    checksum: int
    has_mask: bool
    side_pixels: int


@dataclass(frozen=True)
class Entry:
    """Its arrays are the file's."""

    signature: np.ndarray
    checksums: np.ndarray  # of the frames as bytes, and of the item's own masks
    shape: np.ndarray  # (T, H, W)
    label: np.ndarray  # the item's, as JSON
    masks: np.ndarray  # as a run stores them; empty if no actor was found
    scene: np.ndarray  # bytes (H, W, 3), through zlib; empty if the actor leaves none

    def empty_scene(self) -> Tensor | None:
        if not len(self.scene):
            return None
        pixels = np.frombuffer(zlib.decompress(self.scene.tobytes()), np.uint8).reshape(*self.shape[1:], 3)
        return torch.from_numpy(pixels.transpose(2, 0, 1) / np.float32(255))


@dataclass(frozen=True)
class SegmentCache:
    """A clip's random transforms are seeded by its index, so that its masks go on fitting it.

    Another training set, such as another fold, may have left an entry under the same index. So none is used before it
    has been compared with its clip.
    """

    videos: ItemVideos
    segmenter: str
    folder: Path
    confirmed: Tensor  # by index, the checksum of the entry that fits, or -1. A loader's workers share it

    def named_after(self, witnesses: list[Witness], *identities: str) -> "SegmentCache":
        """In a folder within this one, which another segmenter does not share, and other clips seldom do."""
        signs, count = [np.round(one.signature, 2).tolist() for one in witnesses], len(self.videos.form.dataset)
        name = hashlib.sha256(repr([_REVISION, *identities, count, signs]).encode()).hexdigest()
        try:
            (self.folder / name[:16]).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._unwritable(error) from None
        return replace(self, folder=self.folder / name[:16])

    def witnesses(self) -> list[Witness]:
        count, found = len(self.videos.form.dataset), []
        for index in sorted(set(np.linspace(0, count - 1, _WITNESSES).astype(int).tolist())):
            with suppress(ClipError):
                item, video = self.read(index)
                signs = signature(video), frames_checksum(as_frames(video))
                found.append(Witness(index, *signs, "mask" in masks_in(item), min(video.shape[2:])))
        return found

    def read(self, index: int) -> tuple[Any, Tensor]:
        """Raises ClipError."""
        try:
            item, _ = read_repeatably(self.videos.form.dataset, index, surely_draws=True)
            return item, self.videos.taken_from(item, index)
        except Exception as error:  # the Dataset is not our code
            raise ClipError(f"dataset[{index}] failed: {describe(error)}") from error

    def parted(self, index: int, item: Any, video: Tensor) -> Shot:
        """From what `read` gave."""
        entry = self._fitting(index, item, video)
        shot = Shot(str(index), "", video)
        parts = stored_parts({"masks": entry.masks.tobytes(), "found_by": ""}, shot)
        return replace(shot, segmenter=lambda _: parts)

    def entry(self, index: int) -> Entry:
        """The clip is read only if it has not been compared with it yet."""
        entry = self._stored(index)
        return (
            entry
            if entry and entry.checksums[0] == int(self.confirmed[index])
            else self._fitting(index, *self.read(index))
        )

    def likely_label(self, index: int) -> Any:
        """Without reading the clip, if it has an entry."""
        return json.loads((self._stored(index) or self.entry(index)).label.tobytes())

    def confirm(self, index: int, item: Any) -> None:
        """With an item that was read anyway, which spares reading it again as a donor."""
        if self.confirmed[index] < 0 and (entry := self._stored(index)):
            self._fits(index, entry, item, self.videos.taken_from(item, index))

    def lacking(self) -> list[int]:
        present = {file.name for file in self.folder.glob("*")}
        return [index for index in range(len(self.videos.form.dataset)) if self._file(index).name not in present]

    def fill(self, indices: Sequence[int], device: str) -> list[str]:
        """Gives a message for each clip that fails."""
        faults = []
        for index in indices:
            try:
                self._fitting(index, *self.read(index), device)
            except ClipError as error:
                faults.append(str(error))
        return faults

    def _fitting(self, index: int, item: Any, video: Tensor, device: str = "cpu") -> Entry:
        """A clip that has changed is segmented again."""
        if (entry := self._stored(index)) and self._fits(index, entry, item, video):
            return entry
        columns = mask_columns(masks_in(item), tuple(video.shape[1:]), index)
        masks, scene = self._segmented(Shot(str(index), "", video.clamp(0, 1)), columns, device)
        picture = b"" if scene is None else zlib.compress(as_frames(scene[:, None]).tobytes())
        entry = Entry(
            np.array(signature(video)),
            np.array([frames_checksum(as_frames(video)), zlib.crc32(columns.get("item_masks", b""))]),
            np.array(video.shape[1:]),
            *(
                np.frombuffer(content, np.uint8)
                for content in (json.dumps(self.videos.form.parsed(index, item).label).encode(), masks, picture)
            ),
        )
        try:
            content = safetensors.numpy.save(vars(entry))
            write_whole(self._file(index), _seal(content) + content)
        except OSError as error:
            raise self._unwritable(error) from None
        self.confirmed[index] = int(entry.checksums[0])
        return entry

    def _fits(self, index: int, entry: Entry, item: Any, video: Tensor) -> bool:
        given = mask_columns(masks_in(item), tuple(video.shape[1:]), index).get("item_masks", b"")
        is_alike = (tuple(entry.shape), entry.checksums[1]) == (video.shape[1:], zlib.crc32(given))
        if fits := is_alike and same_signature(entry.signature.tolist(), signature(video)):
            self.confirmed[index] = int(entry.checksums[0])
        return fits

    def _segmented(self, shot: Shot, columns: dict[str, Any], device: str) -> tuple[bytes, Tensor | None]:
        given = item_segments(columns, tuple(shot.shape))
        if given is None and self.segmenter == MOTION:
            parts = guessed_parts(shot)
            return Segments(parts.actor.numpy(), parts.object.numpy()).as_bytes() if parts else b"", guessed_scene(shot)
        needs_network = given is None or isinstance(given, ObjectOnly)
        row = segmented(shot, given, loaded_segmenter(self.segmenter, device) if needs_network else None)
        parted = replace(shot, segmenter=lambda one: stored_parts(row, one))
        return row["masks"] or b"", cleared_scene(parted) if "scene" in row["parts"] else None

    def _stored(self, index: int) -> Entry | None:
        """None for a damaged one too."""
        with suppress(OSError):
            content = self._file(index).read_bytes()
            if content and content[:4] == _seal(content[4:]):
                return Entry(**safetensors.numpy.load(content[4:]))
        return None

    def _unwritable(self, error: OSError) -> AuditError:
        return AuditError(f"Cannot keep masks in {self.folder}: {error.strerror}. Give another folder as the cache.")

    def _file(self, index: int) -> Path:
        return self.folder / f"{index}.segments"


def _seal(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
