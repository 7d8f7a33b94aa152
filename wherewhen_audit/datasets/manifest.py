"""`manifest`: a CSV with a row for each clip."""

from functools import cache

from wherewhen_audit.datasets import files
from wherewhen_audit.datasets.assembly import assemble
from wherewhen_audit.datasets.text_files import Table, read_table
from wherewhen_audit.datasets.times import parse_seconds
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.clip import Clip, Dataset

_HEAD_BY_COLUMN = {"label": "action", "action": "action", "verb": "verb", "noun": "noun"}
_CLIP_COLUMNS = {"path", "clip_id", "start", "stop", "group", "fps"}


def read_manifest(root: str | None, annotations: str | None, split: str | None) -> Dataset:
    source, root = _locate(root, annotations)
    table = read_table(source, ["path"])
    heads = {column: head for column, head in _HEAD_BY_COLUMN.items() if column in table.columns}
    if "label" in heads:
        heads.pop("action", None)
    clips = [_clip(row, place, root, heads, table.separator) for place, row in _rows_of_split(table, split, source)]
    names = {head: sorted({clip.labels[head] for clip in clips if head in clip.labels}) for head in heads.values()}
    listing = cache(files.list_folder)
    absent = [
        clip.clip_id
        for clip in clips
        if files.name_of(clip.path) not in listing(files.parent_of(clip.path)) and not files.is_file(clip.path)
    ]
    if clips and len(absent) == len(clips):
        raise AuditError(
            f"None of the {len(clips):,} clips in {source} is there, such as {clips[0].path}. "
            "Give --root, the folder that the manifest's paths start from."
        )
    class_names = {head: found for head, found in names.items() if found}
    return assemble("manifest", root, clips, class_names, source=source, split=split, absent_clip_ids=absent)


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
        group=row.get("group") or path,
        labels={head: row[column] for column, head in heads.items() if row[column]},
        start_seconds=start,
        stop_seconds=stop,
        frames_per_second=fps or None,
        metadata={column: cell for column, cell in row.items() if column not in _CLIP_COLUMNS and column not in heads},
    )
