"""The seeded, class-balanced orders in which clips are audited, so that any first part is a fair sample."""

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR

PerClass = int | Literal["all"]

FIRST_CLIPS = 64  # of a plan: what was assumed is checked on these, before the rest is screened
FEWEST_MASKED_GROUPS = 3  # of a class's right answers, for their masks to propose a cue


def _shuffle_key(seed: object, name: str) -> bytes:
    """Depends on no other clip, so that a higher limit keeps the order."""
    return hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=8).digest()


def plan_clips(
    clips: Iterable[Clip], head: str, seed: int, limit: int | None, absent: Collection[str], begun: Collection[str]
) -> list[Clip]:
    """Clips that are `begun` stay in the plan under any limit. Absent ones only fill what is left of it."""
    clips = list(clips)

    def label(clip: Clip) -> str:
        return clip.labels.get(head, "")

    order = _interleaved(_by_class([clip for clip in clips if clip.clip_id not in absent], label, seed))
    order += [clip for clip in clips if clip.clip_id in absent]
    if limit is None:
        return order
    kept = [clip for clip in order if clip.clip_id in begun]
    return kept + [clip for clip in order if clip.clip_id not in begun][: max(0, limit - len(kept))]


def masks_expected(clips: Iterable[Clip], head: str, per_class: PerClass, chosen: Collection[str]) -> int:
    """Before the screening. Unlabelled clips count as one class."""
    if chosen:
        return sum(clip.clip_id in chosen for clip in clips)
    sizes = Counter(clip.labels.get(head) for clip in clips)
    return sum(size if per_class == "all" else min(size, per_class) for size in sizes.values())


def clips_to_explain(
    clips: Iterable[Clip],
    head: str,
    predicted: Mapping[str, str],
    seed: int,
    per_class: PerClass,
    begun: Collection[str],
    *,
    is_multi_label: bool = False,
) -> list[Clip]:
    """Up to `per_class` screened clips of each class. An unlabelled clip goes by its prediction.

    The order takes no notice of the model, so that two models share their clips. Only the last few give way, where a
    class would otherwise show too few right answers, or none of its mistakes.
    """

    def label(clip: Clip) -> str:
        own = clip.labels.get(head, predicted[clip.clip_id]).split(LABEL_SEPARATOR if is_multi_label else "\0")
        return predicted[clip.clip_id] if predicted[clip.clip_id] in own else own[0]

    def sample(members: list[Clip]) -> list[Clip]:
        if per_class == "all":
            return members
        members = sorted(members, key=lambda clip: clip.clip_id not in begun)
        right = [clip.clip_id for clip in members if label(clip) == predicted[clip.clip_id]]
        wrong = [clip.clip_id for clip in members if label(clip) != predicted[clip.clip_id]]
        order = [clip.clip_id for clip in members]
        wanted = [*filter(begun.__contains__, order), *right[:1], *wrong[:1], *right[:FEWEST_MASKED_GROUPS], *order]
        taken = set(list(dict.fromkeys(wanted))[:per_class])
        return [clip for clip in members if clip.clip_id in taken]

    return _interleaved(map(sample, _by_class([clip for clip in clips if clip.clip_id in predicted], label, seed)))


def _by_class(clips: list[Clip], label: Callable[[Clip], str], seed: int) -> list[list[Clip]]:
    """Within a class, every source group comes once before any comes twice: the statistics count groups."""
    classes: dict[str, list[tuple[int, Clip]]] = defaultdict(list)
    seen: Counter[tuple[str, str]] = Counter()
    for clip in sorted(clips, key=lambda clip: _shuffle_key(seed, clip.clip_id)):
        name = label(clip)
        seen[name, clip.source_group] += 1
        classes[name].append((seen[name, clip.source_group], clip))
    return [
        [clip for _, clip in sorted(classes[name], key=lambda turn: turn[0])]
        for name in sorted(classes, key=lambda name: _shuffle_key(seed, name))
    ]


def _interleaved(classes: Iterable[list[Clip]]) -> list[Clip]:
    turns = itertools.chain.from_iterable(enumerate(members) for members in classes)
    return [clip for _, clip in sorted(turns, key=lambda turn: turn[0])]
