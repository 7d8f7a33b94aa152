"""Which clips a class's cues are tested on. Their number does not grow with the dataset."""

from __future__ import annotations

import hashlib
import random
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.steps.step import Batch, Item, Task
from wherewhen_audit.schemas.cue_records import FEWEST_CUE_CLIPS, FEWEST_CUE_GROUPS, FIRST_CUE_CLIPS, MOST_CUE_CLIPS
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR
from wherewhen_audit.schemas.tables import Row

if TYPE_CHECKING:
    from wherewhen_audit.cues.shot import Shot

OWN_CLIPS, OTHER_CLIPS = 20, 36  # that propose


@dataclass(frozen=True)
class Sample:
    head: str
    class_name: str
    all_own: list[Clip]  # in the order in which trials take them
    all_others: list[Clip]

    @property
    def own(self) -> list[Clip]:
        return self.all_own[:OWN_CLIPS]

    @property
    def others(self) -> list[Clip]:
        return self.all_others[:OTHER_CLIPS]

    def item(self, item_id: str, task: Task) -> Item[Task]:
        return Item(self.own[0], task, {"item_id": item_id}, (*self.own[1:], *self.others))

    def shots(self, batch: Batch[Any], segments: Mapping[str, Row]) -> tuple[list[Shot], list[Shot]]:
        own, others = ([batch.shot(clip, segments) for clip in side] for side in (self.own, self.others))
        return own, others


def clip_ids_in(samples: Iterable[Sample]) -> set[str]:
    """Those that every cue needs. Only an open one goes on to the rest."""
    return {clip.clip_id for sample in samples for clip in (*sample.all_own[:FIRST_CUE_CLIPS], *sample.others)}


def labels_of(
    clips: Sequence[Clip], multi_label_heads: Container[str] | None = None
) -> dict[str, dict[str, list[Clip]]]:
    """The clips by head and class. Where the multi-label heads are not known, any may be."""
    found: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        for head, label in clip.labels.items():
            has_several = multi_label_heads is None or head in multi_label_heads
            for name in filter(None, label.split(LABEL_SEPARATOR) if has_several else [label]):
                found[head][name].append(clip)
    return found


def class_samples(
    clips: Sequence[Clip],
    class_names: Mapping[str, Sequence[str]],
    multi_label_heads: Container[str],
    comes_first: Callable[[Clip, str, str], bool] = lambda *_: False,
) -> Iterator[Sample]:
    """One for each class, other than a noun, that has enough clips. `comes_first` takes a head and a class too.

    The other classes' clips are those that their own tests begin with, so few clips are decoded and segmented in all.
    """
    members = labels_of(clips, multi_label_heads)
    for head, names in class_names.items():
        tiers = _tiers(clips, head, members[head]) if head != "noun" else []
        for name in names if tiers else ():
            own = sorted(_spread(members[head][name]), key=lambda clip: not comes_first(clip, head, name))
            if not _is_enough(own[:OWN_CLIPS]) and not _is_enough(own := _spread(own)):
                continue
            own_ids, others = {clip.clip_id for clip in own}, list[Clip]()
            for tier in (tier for tier in tiers if len(others) < MOST_CUE_CLIPS):
                pool = random.Random(name).sample(tier, min(len(tier), 30 * OTHER_CLIPS))
                others += _spread([clip for clip in pool if clip.clip_id not in own_ids], name)
            if not _is_enough(others[:OTHER_CLIPS]):  # a class that nearly all clips have leaves too few in the pool
                others = _spread([clip for tier in tiers for clip in tier if clip.clip_id not in own_ids], name)
            if _is_enough(others[:OTHER_CLIPS]):
                yield Sample(head, name, own[:MOST_CUE_CLIPS], others[:MOST_CUE_CLIPS])


def first_of_each_class(members: Mapping[str, Sequence[Clip]]) -> list[Clip]:
    return [clip for own in members.values() for clip in _spread(own)[:FIRST_CUE_CLIPS]]


def _tiers(clips: Sequence[Clip], head: str, members: Mapping[str, Sequence[Clip]]) -> list[list[Clip]]:
    """The labelled clips by the round of trials that takes them as their class's own. A class may be "none"."""
    rounds: dict[str, int] = {}
    for own in (*members.values(), [clip for clip in clips if clip.labels.get(head) == ""]):
        for rank, clip in enumerate(_spread(own)):
            number = (rank // FIRST_CUE_CLIPS).bit_length()
            rounds[clip.clip_id] = min(number, rounds.get(clip.clip_id, number))
    tiers = defaultdict(list)
    for clip in _spread([clip for clip in clips if clip.clip_id in rounds]):
        tiers[rounds[clip.clip_id]].append(clip)
    return [tiers[number] for number in sorted(tiers)]


def _spread(clips: Sequence[Clip], seed: str = "") -> list[Clip]:
    """In a fixed random order, in which every source group comes once before any comes twice."""
    turns: dict[str, int] = defaultdict(int)
    ranked = []
    for clip in sorted(clips, key=lambda clip: hashlib.blake2b(f"{seed}/{clip.clip_id}".encode()).digest()):
        turns[clip.source_group] += 1
        ranked.append((turns[clip.source_group], clip))
    return [clip for _, clip in sorted(ranked, key=lambda turn: turn[0])]


def _is_enough(clips: list[Clip]) -> bool:
    return len(clips) >= FEWEST_CUE_CLIPS and len({clip.source_group for clip in clips}) >= FEWEST_CUE_GROUPS
