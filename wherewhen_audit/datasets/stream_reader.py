"""A Dataset that can only be iterated is read once, into a random sample of bounded size."""

import copy
import random
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import Any, ClassVar

import torch

from wherewhen_audit.datasets.item_parts import ItemKeys, Key, have_audio
from wherewhen_audit.datasets.nested import own_class_names
from wherewhen_audit.datasets.stream_sample import StreamSample, item_file, item_hash
from wherewhen_audit.datasets.torch_items import RawItem, raw_item
from wherewhen_audit.default_device import users_default
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.text import counted, describe

_USUAL_CLIPS, _USUAL_BYTES = 2000, 8 * 2**30
_READ_FOR_EACH_KEPT = 10  # of a stream that has no length, and so may have no end
_FIRST_ITEMS, _MOST_IN_A_ROW = 32, 100


def is_stream(data: Any) -> bool:
    if isinstance(data, torch.utils.data.DataLoader | Mapping | str):
        return False
    is_indexed = isinstance(data, Sized) and hasattr(data, "__getitem__")
    return isinstance(data, torch.utils.data.IterableDataset) or (isinstance(data, Iterable) and not is_indexed)


class StreamReader:
    # The last iterator that was begun, with the items that it gave, or None if they are gone. So a call that is
    # repeated with better options loses none.
    _begun: ClassVar[tuple[Any, list[Any] | None]] = None, None

    def __init__(self, stream: Any, given_keys: Mapping[str, Key], class_count: int | None) -> None:
        self._stream, self._classes = stream, own_class_names(stream, given_keys.get("label"))
        self._rest, self._length = _items(stream), len(stream) if isinstance(stream, Sized) else None
        if (taken := self._begun[1] if self._begun[0] is stream else []) is None:
            raise AuditError("This generator was read in part before, so its first items are gone. Make it again.")
        self._remember(None)
        self._first = [*taken, *map(_own_copy, islice(self._rest, _FIRST_ITEMS - len(taken)))]
        self._remember(self._first)
        class_count = len(self._classes.get("action", ())) or class_count
        self._keys = ItemKeys(given_keys, have_audio(self._first, class_count))
        if (first := list(self._parsed(self._first))) and all(isinstance(one, ClipError) for one in first):
            raise AuditError(str(first[0]))

    @property
    def is_empty(self) -> bool:
        return not self._first

    def gives(self, sample: StreamSample) -> bool:
        """Going by its first items. A stream that is shuffled anew still gives those that were seen."""
        first = self._parsed(self._first[: len(sample.seen) if sample.is_cut_off else None])
        hashes = {item_hash(item_file(one)) for one in first if isinstance(one, RawItem)}
        return (sample.classes, sample.length) == (self._classes, self._length) and hashes <= set(sample.seen)

    def sampled(self, folder: Folder, limit: int | None) -> StreamSample:
        kept, views, faults, is_cut_off = _Reservoir(folder, limit), 1, list[ClipError](), False
        self._remember(None)
        for item in self._parsed(chain(self._first, self._rest)):
            if is_cut_off := self._length is None and len(kept.seen) >= _READ_FOR_EACH_KEPT * kept.size:
                break
            if isinstance(item, ClipError):
                faults.append(item)
            else:
                views = max(views, item.views)
            kept.offer(item_file(item))
            if kept.repeats_in_a_row >= max(_MOST_IN_A_ROW, len(kept.seen)):  # it goes round and round
                break
        notes = [*kept.notes(is_cut_off=is_cut_off)]
        notes += [f"{counted(len(faults), 'item')} of the stream failed. {last}" for last in faults[-1:]]
        stream = type(self._stream).__name__, self._length, self._classes, dict(self._keys.given)
        sample = StreamSample(folder, *stream, kept.files, list(kept.seen), is_cut_off, views, notes)
        sample.save()
        self._remember([])
        return sample

    def _remember(self, taken: list[Any] | None) -> None:
        StreamReader._begun = (self._stream, taken) if isinstance(self._stream, Iterator) else (None, None)

    def _parsed(self, items: Iterable[Any]) -> Iterator[RawItem | ClipError]:
        faults_in_a_row = 0
        for index, item in enumerate(items):
            try:
                parsed = item if isinstance(item, ClipError) else raw_item(item, self._keys, [index])
            except ClipError as error:
                parsed = error
            faults_in_a_row = faults_in_a_row + 1 if isinstance(parsed, ClipError) else 0
            if faults_in_a_row >= _MOST_IN_A_ROW:
                raise AuditError(f"{_MOST_IN_A_ROW} items of the stream fail in a row: {parsed}")
            yield parsed


@dataclass
class _Reservoir:
    """Each distinct item that is offered has the same chance to stay (Vitter's algorithm R)."""

    folder: Folder
    limit: int | None
    seen: dict[str, None] = field(default_factory=dict)  # hashes, in order
    repeats: int = 0
    repeats_in_a_row: int = 0
    _kept: list[str] = field(default_factory=list)
    _largest_bytes: int = 1
    _chooser: random.Random = field(default_factory=lambda: random.Random(0))

    @property
    def size(self) -> int:
        return self.limit or min(_USUAL_CLIPS, max(1, len(self._kept), int(_USUAL_BYTES // self._largest_bytes)))

    @property
    def files(self) -> list[str]:
        return sorted(self._kept, key=lambda name: int(name.partition("-")[0]))

    def offer(self, content: bytes) -> None:
        if (digest := item_hash(content)) in self.seen:
            self.repeats, self.repeats_in_a_row = self.repeats + 1, self.repeats_in_a_row + 1
            return
        self._largest_bytes, self.repeats_in_a_row = max(self._largest_bytes, len(content)), 0
        place = len(self._kept) if len(self._kept) < self.size else self._chooser.randrange(len(self.seen) + 1)
        if place < self.size:
            for name in self._kept[place : place + 1]:
                self.folder.delete(name)
            self._kept[place : place + 1] = [f"{len(self.seen)}-{digest}"]
            self.folder.write_bytes(self._kept[place], content)
        self.seen[digest] = None

    def notes(self, *, is_cut_off: bool) -> Iterator[str]:
        if len(self._kept) < len(self.seen):
            bias = " It had not ended by then. If it is sorted by class, shuffle it." * is_cut_off
            yield (
                f"A random {len(self._kept):,} of the {len(self.seen):,} items that were read from the stream are "
                f"audited.{bias} For another number, give limit= and a new out=."
            )
        if self.repeats:
            yield f"Left out: {counted(self.repeats, 'item')} that the stream had given before."


def _items(stream: Any) -> Iterator[Any]:
    """A ClipError stands for one that failed. After that a generator has ended, and another iterator goes on."""
    iterator = None
    for index in count():
        try:
            with torch.no_grad(), users_default():
                iterator = iter(stream) if iterator is None else iterator
                item = next(iterator)
        except StopIteration:
            return
        except Exception as error:  # the stream is not our code
            item = ClipError(f"The stream failed at its item {index}, and may have ended there: {describe(error)}")
        yield item


def _own_copy(item: Any) -> Any:
    """A stream may write its next item into the same tensor."""
    try:
        return copy.deepcopy(item)
    except Exception:  # it holds an open file, or the like
        return item
