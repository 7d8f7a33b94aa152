"""A Dataset that can only be iterated is read once, into a random sample on disk that an audit can go back to."""

import hashlib
import json
import random
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from wherewhen_audit.datasets.item_parts import ItemKeys, Key, has_audio
from wherewhen_audit.datasets.nested import NamesByHead, own_class_names
from wherewhen_audit.datasets.torch_items import RawItem, raw_item
from wherewhen_audit.default_device import users_default
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.text import counted, describe

_USUAL_CLIPS, _USUAL_BYTES = 2000, 8 * 2**30
_READ_FOR_EACH_KEPT = 10  # of a stream that has no length, and so may have no end
_FIRST_ITEMS, _COMPARED_ITEMS, _MOST_IN_A_ROW = 32, 8, 100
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

    def __init__(self, stream: Any, given_keys: Mapping[str, Key], class_count: int | None) -> None:
        self._stream, self._classes = stream, own_class_names(stream, given_keys.get("label"))
        items, count = _items(stream), len(self._classes.get("action", ())) or class_count
        self._first, is_audio = list[Any](), None
        for item in islice(items, _FIRST_ITEMS):
            self._first.append(item)
            if not isinstance(item, ClipError) and (is_audio := has_audio(item, count)) is not None:
                break
        self._keys, self._views = ItemKeys(given_keys, is_audio is not False), 1
        self._rest = items

    @property
    def is_empty(self) -> bool:
        return not self._first

    def gives(self, sample: StreamSample) -> bool:
        """Going by its first items. A stream that is shuffled anew still gives those that were seen."""
        self._first += islice(self._rest, max(0, _COMPARED_ITEMS - len(self._first)))
        seen, hashes = set(sample.seen), [_hash(content) for content in islice(self._contents(), _COMPARED_ITEMS)]
        return sample.classes == self._classes and 4 * sum(one in seen for one in hashes) >= 3 * len(hashes)

    def sampled(self, folder: Folder, limit: int | None) -> StreamSample:
        """Each item that is read has the same chance (Vitter's algorithm R)."""
        kept, seen, notes = list[tuple[int, str]](), dict[str, None](), list[str]()
        size, chooser, repeats, repeats_in_a_row = limit or _USUAL_CLIPS, random.Random(0), 0, 0
        for content in self._contents():
            if (digest := _hash(content)) in seen:
                repeats, repeats_in_a_row = repeats + 1, repeats_in_a_row + 1
                if repeats_in_a_row >= max(_MOST_IN_A_ROW, len(seen)):  # it goes round and round
                    break
                continue
            repeats_in_a_row = 0
            if not limit and len(kept) < size:
                size = min(size, max(1, len(kept), _USUAL_BYTES // len(content)))
            if not hasattr(self._stream, "__len__") and len(seen) >= _READ_FOR_EACH_KEPT * size:
                notes.append("The stream had not ended by then. If it is sorted by class, shuffle it.")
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
            notes = [" ".join([taken, *notes, "For another number, give limit= and a new out=."])]
        notes += [f"Left out: {counted(repeats, 'item')} that the stream had given before."] * bool(repeats)
        about = {"name": type(self._stream).__name__, "files": [name for _, name in sorted(kept)], "seen": list(seen)}
        about |= {"classes": self._classes, "views": self._views, "notes": notes}  # type: ignore[dict-item]
        folder.write_bytes(_INDEX, json.dumps(about).encode())
        for file in folder.list_files(""):  # of a reading that was cut short or is replaced
            if file.base_name not in {_INDEX, *about["files"]}:
                folder.delete(file.base_name)
        return StreamSample(folder, **about)  # type: ignore[arg-type]

    def _contents(self) -> Iterator[bytes]:
        faults_in_a_row = 0
        for index, item in enumerate(chain(list(self._first), self._rest)):
            try:
                if isinstance(item, ClipError):
                    raise item
                raw, faults_in_a_row = raw_item(item, self._keys, [index]), 0
                self._views = max(self._views, raw.views)
                content = _packed(raw)
            except ClipError as error:
                faults_in_a_row += 1
                if faults_in_a_row >= _MOST_IN_A_ROW or faults_in_a_row > index >= _FIRST_ITEMS:
                    raise AuditError(f"The stream gives nothing but faults, such as: {error}") from error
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
