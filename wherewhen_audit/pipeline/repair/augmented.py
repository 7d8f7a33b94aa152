"""A training set with a run's proven cues scrambled."""

import operator
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from wherewhen_audit.cues.cue import Cue, by_chance, random_below
from wherewhen_audit.cues.kinds.scene import Scene
from wherewhen_audit.cues.preview import PREVIEW_CLIPS, PREVIEW_DRAWS, preview_grid, require_preview_name
from wherewhen_audit.cues.scrambler import Scrambler
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.pipeline.repair.filling import fill_cache
from wherewhen_audit.pipeline.repair.training_set import AuditedSigns, cache_for, read_as_audited
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.stored_cues import StoredCue

_USUAL_SWAP_SHARE = 0.3  # docs/accuracy.md has the trade
_DONOR_TRIES, _SOUGHT_SHARE = 10, 0.5


class AugmentedDataset(torch.utils.data.Dataset):
    """The training set's items, in their own form. Other attributes, such as `classes`, are the training set's.

    Like a random transform, it draws on torch's random state, which a DataLoader seeds for each worker and epoch.
    """

    def __init__(
        self,
        run: StoredRun,
        dataset: Any,
        cues: Sequence[StoredCue],
        strength: float | None,
        cache: Path | None,
        form: dict[str, Any],
    ) -> None:
        self.dataset = dataset
        self.cues = {one.cue_id: one.cue.description for one in cues}
        self._scrambler = Scrambler((one.cue.without_footage() for one in cues), strength, _USUAL_SWAP_SHARE)
        self._swapped_classes = {(one.head, one.class_name) for one in cues if one.cue.holds_footage}
        self._videos, self._labels, listed_sha256 = read_as_audited(run.record, dataset, form)
        self._audited = AuditedSigns.of(run) if self._scrambler.swaps else None
        self._cache = cache_for(run, self._videos, self._audited, cache, listed_sha256) if self._audited else None

    def __len__(self) -> int:
        return len(self.dataset)

    def __repr__(self) -> str:
        return (
            f"AugmentedDataset({len(self):,} clips; {', '.join(self.cues) or 'no proven cue: they stay as they are'})"
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "dataset":  # a loader would find `__getitems__`, and go around the edits
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[operator.index(index)]
        # Processes that were seeded alike draw the same number, but for other clips.
        [seed] = np.random.SeedSequence([random_below(2**62), index]).generate_state(1).tolist()
        is_swapped, is_edited = self._scrambler.chosen(seed / 2**32)
        if is_swapped and self._cache:
            item, original = self._cache.read(index)
        else:
            item = self.dataset[index]
            if self._cache:
                self._cache.confirm(index, item)
            if not is_edited:
                return item
            original = self._videos.taken_from(item, index)
        with torch.random.fork_rng(devices=[]), torch.no_grad(), torch.autocast("cpu", enabled=False), cpu_by_default():
            torch.default_generator.manual_seed(seed)
            video = original
            if is_swapped and self._cache:
                video = self._scrambler.swapped(self._cache.parted(index, item, video), partial(self._supplied, index))
            video = self._scrambler.edited(video) if is_edited else video
            return item if video is original else self._videos.put_into(item, index, video)

    def fill_cache(self, *, workers: int | None = 0, address: str | None = None, device: str = "auto") -> Path | None:
        """Segment every clip now, and not when it is first swapped. Gives the folder, or None if no cue needs masks.

        The work is done in this process, unless `workers` or `address` asks for Ray. `workers=None` fits the hardware.
        """
        if self._cache:
            fill_cache(self._cache, workers, address, device)
        return self._cache.folder if self._cache else None

    def preview(self, file: str | os.PathLike[str] | None = None) -> Image.Image:
        """A grid of some clips as they will be trained on, which is also written to `file`: a .png, or a .gif."""
        require_preview_name(file)
        rows = []
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            for index in torch.randperm(len(self), device="cpu")[:PREVIEW_CLIPS].tolist():
                items = [self.dataset[index], *(self[index] for _ in range(PREVIEW_DRAWS))]
                rows.append([self._videos.taken_from(item, index) for item in items])
        return preview_grid(rows, file)

    def _supplied(self, receiver: int, cue: Cue) -> Cue | None:
        """Half of the time, the donor is sought among the classes that rest on the cue. That costs less accuracy."""
        assert self._cache is not None
        assert self._audited is not None
        sought_tries = _DONOR_TRIES * by_chance(_SOUGHT_SHARE) * bool(self._labels)
        for attempt in range((sought_tries + _DONOR_TRIES) * (len(self) > 1)):
            donor, given = (receiver + 1 + random_below(len(self) - 1)) % len(self), None
            with suppress(ClipError):  # it fails when its own turn comes
                if attempt < sought_tries and not self._rests_on_swaps(self._cache.likely_label(donor)):
                    continue
                entry = self._cache.entry(donor)
                if self._audited.include(entry.signature, int(entry.checksums[0])):
                    continue
                if not isinstance(cue, Scene):
                    given = cue.with_footage_of(self._cache.parted(donor, *self._cache.read(donor)))
                elif (scene := entry.empty_scene()) is not None:
                    given = cue.with_part(scene)
            if given:
                return given
        return None

    def _rests_on_swaps(self, label: Any) -> bool:
        assert self._labels is not None
        with suppress(AuditError):  # a class that the model lacks
            labels, card = self._labels.read(label), self._labels.card
            return any(name in card.classes_in(head, labels.get(head, "")) for head, name in self._swapped_classes)
        return False
