"""A monitor's fixed set of clips. Each is edited once, and kept on disk."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wherewhen_audit.cues.cue import Edit
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.monitor.watched_footage import Footage, Turn
from wherewhen_audit.pipeline.steps.cue_sample import labels_of
from wherewhen_audit.reports.stored_cues import StoredCue
from wherewhen_audit.schemas.cue_records import CueKind

_FEWEST_TURNS, _MOST_TURNS = 8, 48  # of a cue in each direction
_FEWEST_INTACT_CLIPS = 32


class Places(NamedTuple):
    """Of one trial's clips in the store."""

    intact: int | None  # a swap has none: it is counted from its control
    edited: int
    control: int


@dataclass(frozen=True)
class Trials:
    """One cue, in one direction."""

    cue_id: str
    head: str
    class_name: str
    kind: CueKind
    is_added: bool
    places: list[Places]


@dataclass(frozen=True)
class EditedClips:
    videos: np.ndarray  # float16, (clips, 3, T, H, W), in a file that has no name
    intact: dict[int, Clip]  # by place
    trials: list[Trials]


def edited_clips(footage: Footage, cues: Sequence[StoredCue], most_clips: int) -> EditedClips:
    """All cues get as many turns as `most_clips` allows, within the limits above."""
    store = _Store()
    sides = [(one, is_added) for one in cues for is_added in (False, True) if is_added or one.in_data]
    made = [_made(footage, one, is_added) for one, is_added in sides]
    trials = [Trials(one.cue_id, one.head, one.class_name, one.cue.kind, is_added, []) for one, is_added in sides]
    round_clips = 0
    for turn in range(_MOST_TURNS):
        if turn >= _FEWEST_TURNS and store.count + round_clips > most_clips:
            break
        before = store.count
        for own, found in zip(trials, made, strict=True):
            for clip, shot, edit in islice(found, 1):
                is_swap = own.kind.control_is_baseline and edit is not None
                intact = None if is_swap and own.is_added else store.intact_place(clip, shot)
                videos = (edit.edited, edit.control()) if edit else ()
                edited, control = [store.add(one.clamp(0, 1)) for one in videos] or [intact, intact]  # type: ignore[list-item]
                own.places.append(Places(intact, edited, control))
        round_clips = store.count - before
    by_class = [own for in_head in labels_of(footage.clips).values() for own in in_head.values()]
    for clip in filter(None, (clip for turn in zip_longest(*by_class) for clip in turn)):
        if len(store.intact) >= _FEWEST_INTACT_CLIPS:
            break
        if read := footage.shot(clip.clip_id):
            store.intact_place(clip, read)
    if not store.intact:
        raise AuditError("None of these clips can be read and has a label. If the videos have moved, give root=.")
    return EditedClips(store.videos(), dict(store.intact.values()), [one for one in trials if one.places])


def _made(footage: Footage, stored: StoredCue, is_added: bool) -> Iterator[tuple[Clip, Shot, Edit | None]]:
    """As in a trial, a clip that lacks the cue stays as it is. One that cannot be swapped says nothing."""
    for turn in footage.turns(stored, is_added):
        if (shot := footage.shot(turn.clip.clip_id)) is None:
            continue
        if not stored.cue.kind.swaps:
            yield turn.clip, shot, (turn.cue.added_to if is_added else turn.cue.removed_from)(shot)
        elif edit := _swap(footage, turn, shot, is_added):
            yield turn.clip, shot, edit


def _swap(footage: Footage, turn: Turn, shot: Shot, is_added: bool) -> Edit | None:
    donors = (footage.shot(clip.clip_id) for clip in turn.donors)
    cues = (donor and turn.cue.with_footage_of(donor) for donor in donors)
    edits = [edit for cue in cues if cue and (edit := (cue.added_to if is_added else cue.removed_from)(shot))]
    return Edit(edits[0].edited, edits[1].control) if len(edits) == 2 else None


class _Store:
    def __init__(self) -> None:
        self.count, self.intact = 0, dict[str, tuple[int, Clip]]()
        self._file, self._shape = tempfile.TemporaryFile(), torch.Size()  # noqa: SIM115

    def add(self, video: Tensor) -> int:
        try:
            self._file.write(video.to(torch.float16).contiguous().numpy().data)
            self._file.flush()
        except OSError as error:
            raise AuditError(
                f"Cannot keep the monitor's clips in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a larger "
                "disk, or watch fewer cues."
            ) from None
        self.count, self._shape = self.count + 1, video.shape
        return self.count - 1

    def intact_place(self, clip: Clip, shot: Shot) -> int:
        if clip.clip_id not in self.intact:
            self.intact[clip.clip_id] = self.add(shot.video), clip
        return self.intact[clip.clip_id][0]

    def videos(self) -> np.ndarray:
        with self._file:  # the map outlives it
            return np.memmap(self._file, np.float16, "r", shape=(self.count, *self._shape))
