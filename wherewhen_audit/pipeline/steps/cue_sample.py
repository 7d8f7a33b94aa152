"""Which clips a class's cues are tested on. Their number does not grow with the dataset."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.steps.stage import Item
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR

OWN_CLIPS, OTHER_CLIPS = 20, 36
FEWEST_CLIPS, FEWEST_GROUPS = 8, 4  # on either side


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
) -> Iterator[Item]:
    """An item for each class, other than a noun, that has enough clips. `comes_first` takes a head and a class too."""
    clips, taken = _spread(clips), set()
    members = labels_of(clips, multi_label_heads)
    for head, names in class_names.items():
        for index, name in enumerate(names if head != "noun" else ()):
            own = sorted(_spread(members[head][name]), key=lambda clip: not comes_first(clip, head, name))
            pool = random.Random(name).sample(clips, min(len(clips), 30 * OTHER_CLIPS)) if own else []
            own_ids, own = {clip.clip_id for clip in own}, own[:OWN_CLIPS]
            others = _spread([clip for clip in pool if head in clip.labels and clip.clip_id not in own_ids], name)
            first = next((clip for clip in own if clip.clip_id not in taken), None)
            if first and _is_enough(own) and _is_enough(others := others[:OTHER_CLIPS]):
                taken.add(first.clip_id)
                about = {"head": head, "class_index": index, "class_name": name, "own_clips": len(own)}
                yield Item(first, (*(clip for clip in own if clip is not first), *others), about)


def _spread(clips: Sequence[Clip], seed: str = "") -> list[Clip]:
    """In a fixed random order, in which every source group comes once before any comes twice."""
    turns: dict[str, int] = defaultdict(int)
    ranked = []
    for clip in sorted(clips, key=lambda clip: hashlib.blake2b(f"{seed}/{clip.clip_id}".encode()).digest()):
        turns[clip.source_group] += 1
        ranked.append((turns[clip.source_group], clip))
    return [clip for _, clip in sorted(ranked, key=lambda turn: turn[0])]


def _is_enough(clips: list[Clip]) -> bool:
    return len(clips) >= FEWEST_CLIPS and len({clip.source_group for clip in clips}) >= FEWEST_GROUPS
