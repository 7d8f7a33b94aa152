"""Which clips a class's cues are tested on. Their number does not grow with the dataset."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.steps.stage import Item
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR, ModelCard

OWN_CLIPS, OTHER_CLIPS = 20, 36
FEWEST_CLIPS, FEWEST_GROUPS = 8, 4  # on either side


def class_samples(
    clips: Sequence[Clip], card: ModelCard, comes_first: Callable[[Clip, str, str], bool] = lambda *_: False
) -> Iterator[Item]:
    """An item for each class, other than a noun, that has enough clips. `comes_first` takes a head and a class too."""
    clips, taken = _spread(clips), set()
    for head, names in card.class_names.items():
        separator = LABEL_SEPARATOR if head in card.multi_label_heads else "\0"
        labels = {clip.clip_id: clip.labels[head].split(separator) for clip in clips if head in clip.labels}
        by_class = defaultdict(list)
        for clip in clips:
            for name in labels.get(clip.clip_id, ()):
                by_class[name].append(clip)
        for index, name in enumerate(names if head != "noun" else ()):
            own = sorted(_spread(by_class[name]), key=lambda clip: not comes_first(clip, head, name))[:OWN_CLIPS]
            pool = random.Random(name).sample(clips, min(len(clips), 30 * OTHER_CLIPS)) if own else []
            others = _spread([clip for clip in pool if name not in labels.get(clip.clip_id, [name])], name)
            first = next((clip for clip in own if clip.clip_id not in taken), None)
            if first and _is_enough(own) and _is_enough(others := others[:OTHER_CLIPS]):
                taken.add(first.clip_id)
                about = {"head": head, "class_index": index, "own_clips": len(own)}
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
