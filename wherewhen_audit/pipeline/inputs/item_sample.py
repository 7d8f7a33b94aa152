"""A few random items of a torch Dataset, which show how all of them are to be read, and whether they can be."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wherewhen_audit.datasets.item_parts import have_audio
from wherewhen_audit.datasets.torch_items import RawItem, TorchItems
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.pipeline.inputs.item_labels import is_one_hot
from wherewhen_audit.schemas.signatures import same_signature

_SAMPLED_ITEMS = 3
_MOST_SAMPLED_ITEMS = 32  # while items fail or differ in shape, or while their labels may yet turn out to be several
_OTHER_SEEDS = 4
_AS_A_STREAM = (
    "Give the stream under it instead, or a new one as (data[i] for i in range(len(data))), which is read once."
)


def sampled(
    items: TorchItems, class_count: int | None, *, has_one_shape: bool, may_have_several_labels: bool
) -> tuple[TorchItems, dict[int, RawItem]]:
    """With `items` as the sample shows them to be."""
    order, fetched = _order(items), dict[int, tuple[Any, bool]]()

    def readable() -> Iterator[Any]:
        for tried, index in enumerate(order):
            if tried > 2 * _SAMPLED_ITEMS + len(fetched):
                return
            with suppress(ClipError):
                fetched[index] = items.fetched(index)
                yield fetched[index][0]

    items = replace(items, keys=replace(items.keys, has_audio=have_audio(readable(), class_count)))
    found, shapes, errors = dict[int, RawItem](), dict[int, tuple[int, ...]](), list[ClipError]()
    for index in order:
        try:
            item = items.parsed(index, *(fetched.pop(index, None) or items.fetched(index)))
            shape = items.decoded(index, item).frames.shape[:3]
        except ClipError as error:
            errors.append(error)
            if len(errors) > 2 * _SAMPLED_ITEMS + len(found):
                break
            continue
        shapes[index] = shape if has_one_shape else ()
        found[index], items = item, replace(items, is_random=items.is_random or item.drew_random_numbers)
        is_in_doubt = may_have_several_labels and all(is_one_hot(one.label) for one in found.values())
        lead = 2 * max(Counter(shapes.values()).values()) - len(found)  # of the commonest shape over all others
        if lead >= _SAMPLED_ITEMS and not is_in_doubt:
            break
    if len(errors) > len(found):
        raise AuditError(str(errors[0])) from errors[0].__cause__
    [(shape, count)] = Counter(shapes.values()).most_common(1)
    items = replace(items, clip_shape=shape)
    if 2 * count < len(found):
        odd = next(index for index in found if shapes[index] != shape)
        try:
            items.decoded(odd, found[odd])
        except ClipError as error:
            raise AuditError(str(error)) from None
    found = {index: item for index, item in found.items() if shapes[index] == shape}
    clips = [item.pathways[0] for item in found.values()]
    items = replace(items, is_binary=max(float(one.max()) for one in clips) == 1 and not clips[0].is_floating_point())
    grouped = [one for one in found.values() if one.group is not None]
    if grouped and all(one.is_third_its_index for one in grouped):
        return replace(items, ends_in_index=True), {index: replace(one, group=None) for index, one in found.items()}
    return items, found


def require_repeatable(items: TorchItems, sample: dict[int, RawItem]) -> None:
    """An index must give one clip, and always the same."""

    def signature(index: int, item: RawItem) -> Sequence[float]:
        return replace(items, clip_shape=()).decoded(index, item).columns["item_signature"]

    first = list(sample.items())[:_SAMPLED_ITEMS]
    # Seeding would hide that a Dataset draws its items at random.
    seeds = [None, None, *range(_OTHER_SEEDS * items.is_random)]  # a flip is the same every other time
    changing, relabelled = None, dict[int, Any]()
    for seed in seeds:
        for index, item in first:
            try:
                again = items.parsed(index, *items.fetched(index, seed))
                is_same = seed is not None or same_signature(signature(index, item), signature(index, again))
            except ClipError:
                continue  # it fails alone if it fails again
            # Mixup and a random crop change a list of labels, and one broken video may be replaced by a random other.
            if again.label != item.label and not isinstance(item.label, list):
                relabelled[index] = again.label
            changing = changing if is_same else index
    for index, label in relabelled.items() if 2 * len(relabelled) > len(first) else ():
        raise AuditError(
            f"dataset[{index}] had the label {sample[index].label!r}, and then {label!r}. The Dataset ignores its "
            f"index, so no clip could be read a second time. {_AS_A_STREAM}"
        )
    if changing is not None:
        raise AuditError(
            f"dataset[{changing}] differs each time it is read, so no result could be repeated. It has random "
            "transforms that cannot be seeded: they have a generator of their own, or another thread draws on "
            f"theirs. Give the Dataset the transforms that you test with. Or does it ignore its index? {_AS_A_STREAM}"
        )
    (index, item), order = first[0], _order(items)
    with suppress(ClipError):
        others = (sample.get(other) or items.raw(other) for other in order)
        if len(order) > _SAMPLED_ITEMS and all(
            one.label == item.label and one.pathways[0].equal(item.pathways[0]) for one in others
        ):
            raise AuditError(
                f"dataset[{index}] and {len(order) - 1} other items are one and the same clip. The Dataset ignores its "
                "index: have __getitem__ use it."
            )


def _order(items: TorchItems) -> list[int]:
    size = len(items.dataset)
    return random.Random(0).sample(range(size), min(size, _MOST_SAMPLED_ITEMS))
