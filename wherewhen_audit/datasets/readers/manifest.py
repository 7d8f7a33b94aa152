"""`manifest`: a CSV with a row for each clip."""

import re
from typing import Any

import numpy as np

from wherewhen_audit.datasets.annotations.text_files import Table, plain_name, read_table
from wherewhen_audit.datasets.annotations.times import parse_seconds
from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import absent_from_list, assemble
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR
from wherewhen_audit.storage import files

_HEAD_BY_COLUMN = {"label": "action", "action": "action", "verb": "verb", "noun": "noun"}
_CLIP_COLUMNS = {"path", "clip_id", "start", "stop", "group", "fps"}
_TIMELIKE_COLUMN = re.compile(r"(start|stop|end)_.+|.+_(start|stop|end)|begin|end|duration")


def read_manifest(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    source, root = _locate(root, annotations)
    table = read_table(source, ["path"])
    if {"start", "end"} <= set(table.columns) and "stop" not in table.columns:
        raise AuditError(f"{source} has the columns `start` and `end`. Rename `end` to `stop`.")
    heads = {column: head for column, head in _HEAD_BY_COLUMN.items() if column in table.columns}
    if "label" in heads:
        heads.pop("action", None)
    clips = [_clip(row, place, root, heads, table.separator) for place, row in _rows_of_split(table, split, source)]
    names = {head: sorted({clip.labels[head] for clip in clips if head in clip.labels}) for head in heads.values()}
    return assemble(
        "manifest",
        root,
        clips,
        {head: found for head, found in names.items() if found},
        source=source,
        split=split,
        absent_clip_ids=absent_from_list(clips, source),
        action_parts=_action_parts(clips),
        notes=_notes_on_columns(table.columns, bool(heads)),
    )


def manifest_splits(root: str | None, annotations: str | None) -> list[str]:
    table = read_table(_locate(root, annotations)[0], ["path"])
    return sorted({row["split"].lower() for _, row in table.rows}) if "split" in table.columns else []


def manifest_text(frame: Any) -> str:
    """A DataFrame as the CSV that it stands for. A cell that lists several labels gets bars between them."""

    def as_text(column: Any) -> Any:
        lists = [list(cell) if isinstance(cell, list | tuple | set | np.ndarray) else None for cell in column]
        found = [cell for cell in lists if cell is not None]
        if not found:
            return column
        are_vectors = len({len(cell) for cell in found}) == 1 < len(found[0]) and all(
            set(cell) <= {0, 1} for cell in found
        )
        lists = [cell and np.flatnonzero(cell).tolist() for cell in lists] if are_vectors else lists
        return [
            own if cell is None else LABEL_SEPARATOR.join(sorted(map(str, cell)))
            for own, cell in zip(column, lists, strict=True)
        ]

    named = frame.reset_index(drop=not any(frame.index.names))
    # Whole numbers stay whole in a column that has gaps.
    return named.apply(as_text).convert_dtypes().to_csv(index=False, lineterminator="\n")


def _action_parts(clips: list[Clip]) -> dict[str, tuple[str, str]]:
    """Empty unless each action always has the same verb and noun."""
    complete = [clip.labels for clip in clips if len(clip.labels) == 3]
    triples = {(labels["action"], labels["verb"], labels["noun"]) for labels in complete}
    parts = {action: (verb, noun) for action, verb, noun in sorted(triples)}
    return parts if len(parts) == len(triples) else {}


def _notes_on_columns(columns: list[str], has_labels: bool) -> list[str]:
    notes = [] if has_labels else [f"Name the labels' column `label`. The manifest has {', '.join(columns)}."]
    timelike = [column for column in columns if _TIMELIKE_COLUMN.fullmatch(column)]
    if timelike and not {"start", "stop"} <= set(columns):
        notes.append(f"Only `start` and `stop` cut a segment. Kept for SQL and not used: {', '.join(timelike)}.")
    return notes


def _locate(root: str | None, annotations: str | None) -> tuple[str, str]:
    """The manifest, and the folder that its paths start from."""
    if annotations is not None:
        return annotations, root or files.parent_of(annotations)
    if root is not None and files.is_file(root):
        return root, files.parent_of(root)
    found = [name for name in files.list_folder(root) if files.suffix_of(name) == ".csv"] if root else []
    if root is None or not (len(found) == 1 or "manifest.csv" in found):
        raise AuditError("--dataset manifest needs --annotations, a CSV with the columns path and label.")
    return f"{root}/{found[0] if len(found) == 1 else 'manifest.csv'}", root


def _rows_of_split(table: Table, split: str | None, source: str) -> list[tuple[str, dict[str, str]]]:
    if split is None:
        return table.rows
    if "split" not in table.columns:
        raise AuditError(f"{source} has no `split` column. Leave out --split {split}.")
    rows = [(place, row) for place, row in table.rows if row["split"].lower() == split.lower()]
    if not rows:
        known = ", ".join(sorted({row["split"] for _, row in table.rows})[:10])
        raise AuditError(f"No row of {source} has the split {split!r}. Its splits are {known}.")
    return rows


def _clip(row: dict[str, str], place: str, root: str, heads: dict[str, str], separator: str) -> Clip:
    path = row["path"].replace("\\", "/").removeprefix("./")
    if not path:
        raise AuditError(f"{place} has no path. Fill it in, or delete the row.")
    start, stop, fps = (
        parse_seconds(row[column], f"{place}, {column}", separator) if row.get(column) else None
        for column in ("start", "stop", "fps")
    )
    if stop is not None and stop <= (start or 0):
        raise AuditError(f"{place}: stop ({row['stop']}) must be later than start ({row.get('start') or 0}).")
    segment = "" if start is None and stop is None else f"@{start or 0:.10g}-{'' if stop is None else f'{stop:.10g}'}"
    return Clip(
        clip_id=row.get("clip_id") or path + segment,
        path=files.join(root, path),
        source_group=plain_name(row.get("group", "")) or path,
        labels={head: plain_name(row[column]) for column, head in heads.items() if row[column]},
        start_seconds=start,
        stop_seconds=stop,
        frames_per_second=fps or None,
        metadata={column: cell for column, cell in row.items() if column not in _CLIP_COLUMNS and column not in heads},
    )
