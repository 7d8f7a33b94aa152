"""Repair and compaction, for the holder of a run's claim. Either may be killed at any point."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from wherewhen_audit.storage.atomic import UNFINISHED_SUFFIX
from wherewhen_audit.storage.parts import Part, current_parts
from wherewhen_audit.storage.run_folder import RunFolder

MERGED_BYTES = 16 * 2**20  # bounds the driver's memory, and what one damaged file costs


def repair(folder: RunFolder) -> list[str]:
    """Set damaged parts aside, so that their clips count as not done, and return their names."""
    set_aside: list[str] = []
    while damaged := folder.damaged_parts():  # again: a merged part's sources may still be there
        for name in damaged:
            folder.rename(name, f"{name}.damaged")
        set_aside += damaged
    for subfolder in (".", "surveys", "suspicions", *folder.tables):
        for file in folder.list_files(subfolder.strip(".")):
            if file.base_name.endswith(UNFINISHED_SUFFIX):
                folder.delete(f"{subfolder}/{file.base_name}")
    for step in folder.tables:
        _delete_merged(folder, step)
    return set_aside


def compact(folder: RunFolder, step: str) -> None:
    for group in _groups(folder, step):
        if len(group) > 1:
            table = pa.concat_tables([rows for _, rows in group], promote_options="default").combine_chunks()
            folder.write_part(step, table, group[0][0].first, group[-1][0].last)
    _delete_merged(folder, step)
    folder.list_parts(step)


def _groups(folder: RunFolder, step: str) -> Iterator[list[tuple[Part, pa.Table]]]:
    """Runs of consecutive small parts, with their rows."""
    group: list[tuple[Part, pa.Table]] = []
    size_bytes = 0
    for part in current_parts(folder.stored_parts(step)):
        content = folder.read_bytes(f"{step}/{part.name}") if part.size_bytes < MERGED_BYTES / 2 else b""
        mergeable = part.matches(content)  # a new checksum must never vouch for damaged bytes
        if not mergeable or size_bytes + part.size_bytes > MERGED_BYTES:
            yield group
            group, size_bytes = [], 0
        if mergeable:
            group.append((part, pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)))
            size_bytes += part.size_bytes
    yield group


def _delete_merged(folder: RunFolder, step: str) -> None:
    stored = folder.stored_parts(step)
    for part in set(stored) - set(current_parts(stored)):
        folder.delete(f"{step}/{part.name}")
