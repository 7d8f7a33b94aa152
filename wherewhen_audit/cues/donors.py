"""Whose scene, actor or object a clip is given in a swap. It is always another recording's."""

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
        is_own = class_name in self._classes_of(receiver)
        return self._drawn(
            receiver, class_name, draw, self._clips if is_own else self._by_class[class_name], not is_own
        )

    def of_control(self, receiver: Clip, class_name: str, draw: int = 0) -> Clip | None:
        """One of the receiver's own class. If that has no other recording, one of a third."""
        if class_name in (classes := self._classes_of(receiver)):
            return self._drawn(receiver, class_name, draw, self._by_class[class_name], True)
        pools = (*(self._by_class[one] for one in classes or [""]), self._clips)
        return next(filter(None, (self._drawn(receiver, class_name, draw, pool, False) for pool in pools)), None)

    def of_counterfactual(self, receiver: Clip, class_name: str, is_added: bool) -> tuple[Clip, ...]:
        """For an edit and its control, whatever the receiver's class: one of the class, and one of another. Or none."""
        own = self._drawn(receiver, class_name, 0, self._by_class[class_name], True)
        other = self._drawn(receiver, class_name, 0, self._clips, False)
        return ((own, other) if is_added else (other, own)) if own and other else ()

    def _drawn(self, receiver: Clip, class_name: str, draw: int, pool: list[Clip], has_class: bool) -> Clip | None:
        start = _number(f"{class_name}/{receiver.clip_id}")
        in_turn = (pool[(start + step) % len(pool)] for step in range(len(pool)))
        foreign = (clip for clip in in_turn if clip.source_group != receiver.source_group)
        fitting = (clip for clip in foreign if (class_name in self._classes_of(clip)) == has_class)
        return next(islice(cycle(fitting), draw, None), None)


def _number(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())
