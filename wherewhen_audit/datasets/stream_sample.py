"""A stream's items on disk, where an audit can go back to them."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from wherewhen_audit.datasets.item_parts import Key
from wherewhen_audit.datasets.nested import NamesByHead
from wherewhen_audit.datasets.torch_items import RawItem
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.storage.folder import Folder

_INDEX = "index.json"
_ITEM_FILE = re.compile(r"\d+-[0-9a-f]{16}")  # its place in the stream, and its hash


@dataclass(frozen=True)
class StreamSample:
    """A Dataset of dicts. Each file holds an item's values as the stream gave them."""

    folder: Folder
    name: str  # of the stream's type
    length: int | None  # of the stream, if it states one
    classes: NamesByHead
    given_keys: dict[str, Key]
    files: list[str]  # in the stream's order
    seen: list[str]  # a hash of every item that was read, kept or not
    is_cut_off: bool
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

    def save(self) -> None:
        """Once its files are there. Those of a reading that was cut short, or that this one replaces, go."""
        about = {name: value for name, value in vars(self).items() if name != "folder"}
        self.folder.write_bytes(_INDEX, json.dumps(about).encode())
        for name in {file.base_name for file in self.folder.list_files("")} - set(self.files):
            if _ITEM_FILE.fullmatch(name):
                self.folder.delete(name)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> dict[str, Any]:
        name = self.files[index]
        try:
            content = self.folder.read_bytes(name)
            tensors = safetensors.torch.load(content)
        except (OSError, SafetensorError):
            content = b""
        if name.partition("-")[2] != item_hash(content):
            raise ClipError(f"{self.folder.location}/{name} is missing or damaged.")
        about = json.loads(tensors.pop("about").numpy().tobytes())
        if "error" in about:
            raise ClipError(about["error"])
        clips = [tensors.pop(f"pathway_{place}") for place in range(about.pop("pathways"))]
        return {"video": clips if about.pop("is_list") else clips[0]} | about | tensors


def item_file(item: RawItem | ClipError) -> bytes:
    tensors: dict[str, torch.Tensor] = {}
    if isinstance(item, ClipError):
        about: dict[str, Any] = {"error": str(item)}
    else:
        tensors = {f"pathway_{place}": one for place, one in enumerate(item.pathways)}
        with suppress(TypeError):  # a mask of objects is none
            tensors |= {name: torch.from_numpy(np.array(mask)) for name, mask in item.masks.items()}
        about = {"label": item.label, "group": None if item.is_third_its_index else item.group}
        about |= {"pathways": len(item.pathways), "is_list": item.is_list}
    text = torch.frombuffer(bytearray(json.dumps(about).encode()), dtype=torch.uint8)
    return safetensors.torch.save({name: one.contiguous().clone() for name, one in tensors.items()} | {"about": text})


def item_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
