"""`manifest`: a CSV with a row for each clip."""

from dataclasses import replace
from typing import Any

import numpy as np

from wherewhen_audit.datasets.annotations.text_files import Table, plain_name, read_table
from wherewhen_audit.datasets.annotations.times import parse_seconds
from wherewhen_audit.datasets.clips import TRAINING_SPLIT, Clip, ClipSet
from wherewhen_audit.datasets.readers.assembly import NoAnnotationsError, assemble, listed_clips
from wherewhen_audit.datasets.readers.manifest_columns import PATHS, Columns, find_columns
from wherewhen_audit.datasets.readers.splits import (
    EVERY_SPLIT,
    chosen_split_note,
    held_out_split,
    of_split_in_paths,
    standard_split,
)
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR
from wherewhen_audit.storage import files

_HEADS = ("action", "verb", "noun")

Rows = list[tuple[str, dict[str, str]]]


def read_manifest(root: str | None, annotations: str | None, split: str | None) -> ClipSet:
    source, root = _locate(root, annotations)
    table = read_table(source, one_of=PATHS)
    columns = find_columns(table, source)
    splits, notes = _splits(table, columns), columns.notes
    if split is None and len(splits) > 1:
        split = held_out_split(splits, lambda name: _is_labelled(table, columns, name, source), source)
        notes.append(chosen_split_note(split, splits))
    elif split is None and splits == [TRAINING_SPLIT]:
        notes.append(f"Every row of {source} is of the training split, so accuracy here is not held out.")
    is_pooled = split == EVERY_SPLIT not in splits
    rows = (
        _rows_of_split(table, columns, split, source) if split is not None and splits and not is_pooled else table.rows
    )
    ids, names = columns.label_ids, columns.by_role.get("action", "")
    label_ids = {plain_name(row[names]): row[ids].partition(".")[0] for _, row in rows if row[ids]} if ids else {}
    rows.reverse()  # each is let go once it is a clip, since a wide table is large
    clips = [_clip(*rows.pop(), root, columns, table.separator) for _ in range(len(rows))]
    if not splits:
        listed, clips = len(clips), of_split_in_paths(clips, split, source)
        if split and not is_pooled and len(clips) == listed:
            raise AuditError(f"{source} has no `split` column. Leave out --split {split}.")
    clips, absent = listed_clips(
        clips, source, has_ids="clip_id" in columns.by_role, has_groups="group" in columns.by_role
    )
    found = {head: sorted({clip.labels[head] for clip in clips if head in clip.labels}) for head in _HEADS}
    dataset = assemble(
        "manifest",
        root,
        clips,
        {head: labels for head, labels in found.items() if labels},
        source=source,
        split=None if is_pooled else split,
        absent_clip_ids=absent,
        action_parts=_action_parts(clips),
        notes=notes,
    )
    return replace(dataset, label_ids=label_ids)


def manifest_splits(root: str | None, annotations: str | None) -> list[str]:
    source, _ = _locate(root, annotations)
    table = read_table(source, one_of=PATHS)
    return _splits(table, find_columns(table, source))


def _splits(table: Table, columns: Columns) -> list[str]:
    column = columns.by_role.get("split")
    return sorted(set(map(standard_split, table.values(column)))) if column else []


def _is_labelled(table: Table, columns: Columns, split: str, source: str) -> bool:
    heads = [columns.by_role[head] for head in _HEADS if head in columns.by_role]
    return any(
        row[name] not in ("", "-1") for _, row in _rows_of_split(table, columns, split, source) for name in heads
    )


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


def _locate(root: str | None, annotations: str | None) -> tuple[str, str]:
    """The manifest, and the folder that its paths start from."""
    if annotations is not None:
        return annotations, root or files.parent_of(annotations)
    if root is not None and files.is_file(root):
        return root, files.parent_of(root)
    found = [name for name in files.list_folder(root) if files.suffix_of(name) == ".csv"] if root else []
    if root is None or not (len(found) == 1 or "manifest.csv" in found):
        raise NoAnnotationsError("--dataset manifest needs --annotations, a CSV with the columns path and label.")
    return f"{root}/{found[0] if len(found) == 1 else 'manifest.csv'}", root


def _rows_of_split(table: Table, columns: Columns, split: str, source: str) -> Rows:
    column = columns.by_role["split"]
    rows = [(place, row) for place, row in table.rows if standard_split(row[column]) == standard_split(split)]
    if not rows:
        known = ", ".join(sorted(table.values(column))[:10])
        raise AuditError(f"No row of {source} has the split {split!r}. Its splits are {known}.")
    return rows


def _clip(place: str, row: dict[str, str], root: str, columns: Columns, separator: str) -> Clip:
    cells = {role: row[column] for role, column in columns.by_role.items() if row[column]}

    def number(role: str) -> float | None:
        if role not in cells:
            return None
        column = columns.by_role[role]
        unit = columns.seconds_per_unit.get(column, 1)
        return round(unit * parse_seconds(cells[role], f"{place}, {column}", separator), 6)

    path = cells.get("path", "").replace("\\", "/").removeprefix("./")
    if not path:
        raise AuditError(f"{place} has no path. Fill it in, or delete the row.")
    start, stop, duration, fps = map(number, ("start", "stop", "duration", "fps"))
    stop = stop if duration is None else round((start or 0) + duration, 6)
    if stop is not None and stop <= (start or 0):
        raise AuditError(f"{place}: stop ({stop:g}) must be later than start ({start or 0:g}).")
    segment = "" if start is None and stop is None else f"@{start or 0:.10g}-{'' if stop is None else f'{stop:.10g}'}"
    metadata = {column: cell for column, cell in row.items() if columns.is_metadata(column)}
    return Clip(
        clip_id=cells.get("clip_id") or path + segment,
        path=files.join(root, path),
        source_group=plain_name(cells.get("group", "")) or path,
        labels={head: plain_name(cells[head]) for head in _HEADS if head in cells},
        start_seconds=start,
        stop_seconds=stop,
        frames_per_second=fps or None,
        metadata=metadata | ({"split": cells.get("split", "")} if "split" in columns.by_role else {}),
    )
