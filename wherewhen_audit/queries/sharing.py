"""What leaves the user's machine says nothing of its folders, whose names tell who made it and where."""

import copy
import dataclasses
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from wherewhen_audit.queries.snapshot import Snapshot
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.storage import files

_TOP = r"(?:/(?!/)|[A-Za-z]:[\\/]|(?:s3|gs|hdfs|file)://+)"
_FOLDER = r"""(?:[^\s/\\'"]+|\w+(?: \w+){1,2})[\\/]"""  # with spaces only as a person's name has them
_WORD_START = r"""(?:^|(?<=[\s'"(\[=:,]))"""


class Pathless:
    """A video's path is left from the dataset's root down, so that clips stay apart. Of any other, its last part."""

    def __init__(self, *snapshots: Snapshot) -> None:
        self._aliases: dict[str, str] = {}
        homes, places, names = set[str](), set[str](), set[str]()
        for snapshot in snapshots:
            record, plan = snapshot.record, snapshot.plan
            texts = {text for name in ("path", "clip_id", "source_group") for text in plan[name].unique().to_pylist()}
            self._name_video_folders(record.dataset.root, {files.parent_of(one) for one in texts if _is_absolute(one)})
            homes |= home_folders(record)
            given = [
                record.dataset.root,
                record.model.spec.removeprefix("hf:"),
                files.absolute(snapshot.folder.location),
            ]
            given += [value for one in record.invocations for value in one.options.values() if isinstance(value, str)]
            places |= {files.parent_of(one) for one in given if _is_absolute(one)}
            names |= {name for own in record.model.class_names.values() for name in own}
            names |= {label for labels in plan["labels"].chunks for label in labels.items.unique().to_pylist()}
        # The folders that are known may have spaces in their names. A class may be called /m/012 and is no path.
        known = _any_of(f"{place}/" for place in places | homes if place != "/")
        self._pattern = re.compile(
            rf"(?P<name>{_any_of(name for name in names if re.search(_WORD_START + _TOP, name))})|{_WORD_START}(?:"
            rf"(?P<home>{_any_of(homes)})(?![\w/-]|\.\w)|(?P<videos>{_any_of(self._aliases)})"
            rf"|(?:{known}|{_TOP}{_FOLDER})(?:{_FOLDER})*)"
        )

    def __call__(self, value: Any) -> Any:
        """A copy of anything that a page is made from."""
        if isinstance(value, str):
            is_plain = ("/" not in value and "\\" not in value) or value.startswith("data:")
            return value if is_plain else type(value)(self._pattern.sub(self._replacement, value))
        if isinstance(value, Mapping):
            return {self(key): self(inner) for key, inner in value.items()}
        if type(value) in (list, tuple, set):
            return type(value)(map(self, value))
        if isinstance(value, pd.DataFrame):
            texts = value.select_dtypes(["object", "string"])
            return value.assign(**{name: texts[name].map(self) for name in texts})
        if isinstance(value, pa.Table):
            return pa.table([self.array(column.combine_chunks()) for column in value.columns], schema=value.schema)
        if isinstance(value, BaseModel):
            return value.model_copy(update=self(vars(value)))
        if dataclasses.is_dataclass(value):
            vars(value := copy.copy(value)).update(self(vars(value)))
        return value

    def array(self, values: pa.Array, name: str = "", *, pictures: bool = True) -> pa.Array:
        """Without `pictures`, a column or a field with jpeg in its name is null."""
        kind = values.type
        if not pictures and "jpeg" in name:
            return pa.nulls(len(values), kind)
        if pa.types.is_string(kind):
            coded = values.dictionary_encode()
            return pa.array(self(coded.dictionary.to_pylist()), kind).take(coded.indices)
        if pa.types.is_struct(kind):
            children = [
                self.array(one, field.name, pictures=pictures)
                for field, one in zip(kind, values.flatten(), strict=True)
            ]
            return pa.StructArray.from_arrays(children, fields=list(kind), mask=values.is_null())
        if pa.types.is_list(kind) or pa.types.is_map(kind):
            inner = [self.array(values.values, pictures=pictures)]
            return pa.Array.from_buffers(kind, len(values), values.buffers()[:2], offset=values.offset, children=inner)
        return values

    def _name_video_folders(self, root: str, folders: set[str]) -> None:
        top, elsewhere = f"{root.rstrip('/')}/", defaultdict(list)
        if _is_absolute(root) and top != "/":
            self._aliases[top] = ""
        for folder in sorted(folders):
            if not f"{folder}/".startswith(tuple(self._aliases)) and folder != "/":
                elsewhere[re.match(r"(\w+://)?/?[^/]*/?[^/]*", folder)[0]].append(f"{folder}/")  # type: ignore[index]
        for alike in elsewhere.values():
            shared = posixpath.commonprefix(alike).rpartition("/")[0]
            self._aliases[f"{shared}/"] = f"folder-{1 + sum(map(bool, self._aliases.values()))}/"

    def _replacement(self, found: re.Match[str]) -> str:
        return found["name"] or ("." if found["home"] else self._aliases.get(found["videos"], ""))


@dataclass(frozen=True)
class SharedSnapshot(Snapshot):
    """Its tables have no absolute path."""

    pathless: Pathless
    has_pictures: bool

    def tables(self) -> dict[str, Callable[[], pa.Table | pa.RecordBatchReader]]:
        plain = Snapshot(self.folder, self.record, self.plan, self.steps)
        return {name: partial(lambda read: self._shared(read()), read) for name, read in plain.tables().items()}

    def read(self, step: str, columns: list[str]) -> pa.RecordBatchReader:
        return self._shared(super().read(step, columns))

    def _shared(self, rows: pa.Table | pa.RecordBatchReader) -> pa.RecordBatchReader:
        def column(name: str, values: pa.Array) -> pa.Array:
            return self.pathless.array(values, name, pictures=self.has_pictures)

        batches = (
            pa.RecordBatch.from_arrays(list(map(column, batch.schema.names, batch.columns)), schema=batch.schema)
            for batch in (rows.to_batches() if isinstance(rows, pa.Table) else rows)
        )
        return pa.RecordBatchReader.from_batches(rows.schema, batches)


def home_folders(record: RunRecord) -> set[str]:
    """Those of which even the last part may be a person's name."""
    folders = {os.path.expanduser("~"), *(one.working_folder for one in record.invocations)}  # noqa: PTH111
    return {folder for folder in folders if _is_absolute(folder) and folder != "/"}


def _is_absolute(text: str) -> bool:
    return bool(re.match(_TOP, text))


def _any_of(texts: Iterable[str]) -> str:
    """The longest first. With none, it matches nothing."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
