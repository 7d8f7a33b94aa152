"""Whose scene, actor or object a clip is given in a swap. It is always another recording's.

A clip takes each class's donors in one order, whichever class is being tested. So to give it another class's
background is one picture, which tests both classes, and the model is asked about it once.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice

from wherewhen_audit.datasets.clips import Clip


class Donors:
    def __init__(self, clips: Iterable[Clip], classes_of: Callable[[Clip], Sequence[str]]) -> None:
        """`clips` all have the part."""
        self._classes_of = classes_of
        self._clips = sorted(clips, key=lambda clip: _number(clip.clip_id))
        self._by_class: dict[str, list[Clip]] = defaultdict(list)
        for clip in self._clips:
            for name in classes_of(clip) or [""]:
                self._by_class[name].append(clip)

    def of_edit(self, receiver: Clip, class_name: str, draw: int = 0) -> Clip | None:
        """One of the class for another class's clip, and the other way round."""
        if class_name not in self._classes_of(receiver):
            return self._of_class(receiver, class_name, draw)
        # Another class is drawn by its share of the clips.
        drawn = [self._drawn(receiver, class_name, turn, self._clips, False) for turn in range(draw + 1)]
        classes = [self._classes_of(clip)[:1] for clip in drawn if clip]
        if not classes or not classes[-1]:
            return drawn[-1]
        return self._without(class_name, receiver, classes[-1][0], classes[:-1].count(classes[-1])) or drawn[-1]

    def of_control(self, receiver: Clip, class_name: str, draw: int = 0) -> Clip | None:
        """One of the receiver's own class. If that has no other recording, one of a third."""
        if class_name in (classes := self._classes_of(receiver)):
            return self._of_class(receiver, class_name, draw)
        if classes and (donor := self._without(class_name, receiver, classes[0], draw)):
            return donor
        pools = (*(self._by_class[one] for one in classes or [""]), self._clips)
        return next(filter(None, (self._drawn(receiver, class_name, draw, pool, False) for pool in pools)), None)

    def of_counterfactual(self, receiver: Clip, class_name: str, is_added: bool) -> tuple[Clip, ...]:
        """For an edit and its control, whatever the receiver's class: one of the class, and one of another. Or none."""
        own = self._of_class(receiver, class_name, 0)
        other = self._drawn(receiver, class_name, 0, self._clips, False)
        return ((own, other) if is_added else (other, own)) if own and other else ()

    def _of_class(self, receiver: Clip, class_name: str, draw: int) -> Clip | None:
        return self._drawn(receiver, class_name, draw, self._by_class[class_name], True)

    def _without(self, tested_class: str, receiver: Clip, class_name: str, draw: int) -> Clip | None:
        """That class's donor, unless it has several labels, and the tested class among them."""
        donor = self._of_class(receiver, class_name, draw)
        return donor if donor and tested_class not in self._classes_of(donor) else None

    def _drawn(self, receiver: Clip, class_name: str, draw: int, pool: list[Clip], has_class: bool) -> Clip | None:
        start = _number(f"{class_name}/{receiver.clip_id}")
        in_turn = (pool[(start + step) % len(pool)] for step in range(len(pool)))
        foreign = (clip for clip in in_turn if clip.source_group != receiver.source_group)
        fitting = (clip for clip in foreign if (class_name in self._classes_of(clip)) == has_class)
        return next(islice(cycle(fitting), draw, None), None)


def _number(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())
