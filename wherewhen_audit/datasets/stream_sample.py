"""A Dataset that can only be iterated is read once, into a random sample on disk that an audit can go back to."""

import hashlib
import json
import random
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from wherewhen_audit.datasets.item_parts import ItemKeys, Key, have_audio
from wherewhen_audit.datasets.nested import NamesByHead, own_class_names
from wherewhen_audit.datasets.torch_items import RawItem, raw_item
from wherewhen_audit.default_device import users_default
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.text import counted, describe

_USUAL_CLIPS, _USUAL_BYTES = 2000, 8 * 2**30
_READ_FOR_EACH_KEPT = 10  # of a stream that has no length, and so may have no end
_FIRST_ITEMS, _MOST_IN_A_ROW = 32, 100
_CUT_OFF = "The stream had not ended by then. If it is sorted by class, shuffle it."
_INDEX = "index.json"


def is_stream(data: Any) -> bool:
    if isinstance(data, torch.utils.data.DataLoader | Mapping | str):
        return False
    is_indexed = isinstance(data, Sized) and hasattr(data, "__getitem__")
    return isinstance(data, torch.utils.data.IterableDataset) or (isinstance(data, Iterable) and not is_indexed)


@dataclass(frozen=True)
class StreamSample:
    """A Dataset of dicts. Each file holds an item's values as the stream gave them."""

    folder: Folder
    name: str  # of the stream's type
    files: list[str]  # in the stream's order
    seen: list[str]  # a hash of every item that was read, kept or not
    classes: NamesByHead
    views: int
    notes: list[str]
    length: int | None  # of the stream, if it states one
    given_keys: dict[str, Key]
    is_cut_off: bool

    @classmethod
    def stored_in(cls, folder: Folder) -> Self | None:
        if not folder.has(_INDEX):
            return None
        try:
            return cls(folder, **json.loads(folder.read_bytes(_INDEX)))
        except (ValueError, TypeError):
            raise AuditError(f"{folder.location}/{_INDEX} is damaged. Start a new run with another out=.") from None

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> dict[str, Any]:
        name = self.files[index]
        try:
            content = self.folder.read_bytes(name)
            tensors = safetensors.torch.load(content)
        except (OSError, SafetensorError):
            content = b""
        if name.partition("-")[2] != _hash(content):
            raise ClipError(f"{self.folder.location}/{name} is missing or damaged.")
        about = json.loads(tensors.pop("about").numpy().tobytes())
        if "error" in about:
            raise ClipError(about["error"])
        clips = [tensors.pop(f"pathway_{place}") for place in range(about.pop("pathways"))]
        return {"video": clips if about.pop("is_list") else clips[0]} | about | tensors


class StreamReader:
    """It goes through the stream at most once."""

    # The last iterator that was begun and not read through, with the items that it gave, or None if they are gone.
    _begun: ClassVar[tuple[Any, list[Any] | None]] = None, None

    def __init__(self, stream: Any, given_keys: Mapping[str, Key], class_count: int | None) -> None:
        self._stream, self._classes = stream, own_class_names(stream, given_keys.get("label"))
        self._rest, self._views, self._faults = _items(stream), 1, list[str]()
        if (taken := self._begun[1] if self._begun[0] is stream else []) is None:
            raise AuditError("This generator was read in part before, so its first items are gone. Make it again.")
        self._first = [*taken, *islice(self._rest, _FIRST_ITEMS - len(taken))]
        self._remember(self._first)
        count = len(self._classes.get("action", ())) or class_count
        self._keys = ItemKeys(given_keys, have_audio(self._first, count))
        if self._first and len(list(self._contents(self._first))) == len(self._faults):
            raise AuditError(self._faults[0])

    def _remember(self, taken: list[Any] | None) -> None:
        """So that a call that is repeated with better options loses no item."""
        StreamReader._begun = (self._stream, taken) if isinstance(self._stream, Iterator) else (None, None)

    @property
    def is_empty(self) -> bool:
        return not self._first

    def gives(self, sample: StreamSample) -> bool:
        """Going by its first items. A stream that is shuffled anew still gives those that were seen."""
        seen, hashes = set(sample.seen), list(map(_hash, self._contents(self._first)))
        faults = {_hash(_saved({}, {"error": text})) for text in self._faults}  # they name their place, which may move
        hashes = [one for one in hashes if one not in faults]
        is_alike = (sample.classes, sample.length) == (self._classes, self._length)
        # One that was cut off may have been so before its first items were through.
        return is_alike and all(one in seen for one in hashes[: len(seen) if sample.is_cut_off else None])

    @property
    def _length(self) -> int | None:
        return len(self._stream) if isinstance(self._stream, Sized) else None

    def sampled(self, folder: Folder, limit: int | None) -> StreamSample:
        """Each item that is read has the same chance (Vitter's algorithm R)."""
        kept, seen, notes, is_cut_off = list[tuple[int, str]](), dict[str, None](), list[str](), False
        size, chooser, repeats, repeats_in_a_row = limit or _USUAL_CLIPS, random.Random(0), 0, 0
        self._remember(None)
        for content in self._contents(chain(self._first, self._rest)):
            if (digest := _hash(content)) in seen:
                repeats, repeats_in_a_row = repeats + 1, repeats_in_a_row + 1
                if repeats_in_a_row >= max(_MOST_IN_A_ROW, len(seen)):  # it goes round and round
                    break
                continue
            repeats_in_a_row = 0
            if not limit and len(kept) < size:
                size = min(size, max(1, len(kept), _USUAL_BYTES // len(content)))
            if self._length is None and len(seen) >= _READ_FOR_EACH_KEPT * size:
                is_cut_off = True
                break
            place = len(kept) if len(kept) < size else chooser.randrange(len(seen) + 1)
            if place < size:
                for _, name in kept[place : place + 1]:
                    folder.delete(name)
                kept[place : place + 1] = [(len(seen), f"{len(seen)}-{digest}")]
                folder.write_bytes(kept[place][1], content)
            seen[digest] = None
        if len(kept) < len(seen):
            taken = f"A random {len(kept):,} of the {len(seen):,} items that were read from the stream are audited."
            notes = [" ".join([taken, *[_CUT_OFF] * is_cut_off, "For another number, give limit= and a new out=."])]
        notes += [f"Left out: {counted(repeats, 'item')} that the stream had given before."] * bool(repeats)
        notes += (
            [f"{counted(len(self._faults), 'item')} of the stream failed. {self._faults[-1]}"] if self._faults else []
        )
        about: dict[str, Any] = {
            "name": type(self._stream).__name__,
            "files": [name for _, name in sorted(kept)],
            "seen": list(seen),
        }
        about |= {"classes": self._classes, "views": self._views, "notes": notes}
        about |= {"length": self._length, "given_keys": dict(self._keys.given), "is_cut_off": is_cut_off}
        folder.write_bytes(_INDEX, json.dumps(about).encode())
        for file in folder.list_files(""):  # of a reading that was cut short or is replaced
            if file.base_name not in {_INDEX, *about["files"]}:
                folder.delete(file.base_name)
        self._remember([])
        return StreamSample(folder, **about)

    def _contents(self, items: Iterable[Any]) -> Iterator[bytes]:
        self._faults, faults_in_a_row = [], 0
        for index, item in enumerate(items):
            try:
                if isinstance(item, ClipError):
                    raise item
                raw, faults_in_a_row = raw_item(item, self._keys, [index]), 0
                self._views = max(self._views, raw.views)
                content = _packed(raw)
            except ClipError as error:
                if (faults_in_a_row := faults_in_a_row + 1) >= _MOST_IN_A_ROW:
                    raise AuditError(f"{_MOST_IN_A_ROW} items of the stream fail in a row: {error}") from error
                self._faults.append(str(error))
                content = _saved({}, {"error": str(error)})
            yield content


def _items(stream: Any) -> Iterator[Any]:
    """A ClipError stands for one that failed. After that a generator has ended, and another iterator goes on."""
    iterator, index = None, 0
    while True:
        try:
            with torch.no_grad(), users_default():
                iterator = iter(stream) if iterator is None else iterator
                item = next(iterator)
        except StopIteration:
            return
        except Exception as error:  # the stream is not our code
            item = ClipError(f"The stream failed at its item {index}, and may have ended there: {describe(error)}")
        index += 1
        yield item


def _packed(item: RawItem) -> bytes:
    tensors = {f"pathway_{place}": one for place, one in enumerate(item.pathways)}
    with suppress(TypeError):  # a mask of objects is none
        tensors |= {name: torch.from_numpy(np.array(mask)) for name, mask in item.masks.items()}
    about = {"label": item.label, "group": None if item.is_third_its_index else item.group}
    return _saved(tensors, about | {"pathways": len(item.pathways), "is_list": item.is_list})


def _saved(tensors: dict[str, torch.Tensor], about: dict[str, Any]) -> bytes:
    text = torch.frombuffer(bytearray(json.dumps(about).encode()), dtype=torch.uint8)
    return safetensors.torch.save({name: one.contiguous().clone() for name, one in tensors.items()} | {"about": text})


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
