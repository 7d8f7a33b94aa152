"""What one query may name beside a run's views: the user's tables, and other runs, as in `other.mask_cells`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.database import Database
from wherewhen_audit.queries.same_clips import require_same_clips
from wherewhen_audit.queries.user_tables import from_file, from_frame
from wherewhen_audit.storage import files

if TYPE_CHECKING:
    from wherewhen_audit.queries.run import StoredRun


def opened_beside(run: StoredRun, query: str, given: Mapping[str, Any]) -> dict[str, pa.Table | StoredRun]:
    """A path is a run if it is a folder, and else a CSV file."""
    opened: dict[str, pa.Table | StoredRun] = {}
    for name, source in given.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or run.database.knows(name):
            raise AuditError(f"{name!r} is taken, or is no plain name. Choose another, such as boxes or other.")
        opened[name] = found = _opened(run, name, source)
        if isinstance(found, pa.Table):
            _require_some_clip(run, name, found)
        elif "clip_id" in query.lower():  # by class, runs of any data may meet
            require_same_clips(run, found)
    return opened


@contextmanager
def beside(database: Database, query: str, opened: Mapping[str, pa.Table | StoredRun]) -> Iterator[None]:
    with ExitStack() as stack:
        for name, one in opened.items():
            if isinstance(one, pa.Table):
                database.connection.register(name, one)
                stack.callback(database.connection.unregister, name)
            else:
                guest = stack.enter_context(database.attached(name, one.database.snapshot, one.thresholds, one.excuses))
                guest.prepare(re.findall(rf'\b{name.lower()}"?\s*\.\s*(?:main\.)?"?(\w+)', query.lower()))
        yield


def _opened(run: StoredRun, name: str, source: Any) -> pa.Table | StoredRun:
    from wherewhen_audit.queries.run import StoredRun

    if isinstance(source, StoredRun):
        return source
    if isinstance(source, pd.DataFrame | pa.Table):
        return from_frame(name, source)
    if not isinstance(source, str | os.PathLike):
        raise AuditError(f"{name} is a {type(source).__name__}. Give a DataFrame, a CSV file or a run.")
    if files.is_folder(location := files.absolute(source)):
        return StoredRun(run.folder.at(location), run.thresholds.model_dump(), ())
    return from_file(location)


def _require_some_clip(run: StoredRun, name: str, table: pa.Table) -> None:
    """Ids of another spelling would give an empty answer, and no hint of why."""
    own = run.database.snapshot.plan["clip_id"]
    if (
        "clip_id" in table.column_names
        and len(table)
        and len(own)
        and not pc.any(pc.is_in(table["clip_id"], own)).as_py()
    ):
        raise AuditError(
            f"No clip_id of {name}, such as {table['clip_id'][0].as_py()!r}, is in {run.folder.location}. "
            f"Write them as the view clips does, such as {own[0].as_py()!r}."
        )
