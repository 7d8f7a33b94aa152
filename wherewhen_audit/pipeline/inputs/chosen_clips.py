"""The part of a dataset that `--where` chooses, and the clips in it that `--mask-clips` names."""

from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace

import duckdb
import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.pipeline.inputs.mask_clips import read_mask_clips
from wherewhen_audit.queries.database import keeping_ctrl_c
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.tables import PLAN
from wherewhen_audit.storage.ledger import clips_done
from wherewhen_audit.storage.run_folder import RunFolder
from wherewhen_audit.text import counted, first_few, first_line

# Those of the view `clips` that are known before a clip is read.
_COLUMNS = ("clip_id", "path", "source_group", "start_seconds", "stop_seconds", "labels", "metadata")
_SEALED = {"enable_external_access": False, "autoload_known_extensions": False, "python_enable_replacements": False}


def with_chosen_clips(inputs: Inputs, config: RunConfig, folder: RunFolder) -> Inputs:
    if config.where:
        screened = _screened(folder)
        chosen = _meeting(config.where, inputs, absent := inputs.dataset.absent_clip_ids - screened)
        if lost := sorted(screened.intersection(clip.clip_id for clip in inputs.clips) - chosen):
            raise AuditError(
                f"--where {config.where!r} leaves out {counted(len(lost), 'clip')} that {folder.location} has scored "
                f"({first_few(lost)}). Give another --out for this part."
            )
        present = len(inputs.dataset.clips) - len(absent) if "present" in config.where.lower() else None
        inputs = replace(inputs, clips=[clip for clip in inputs.clips if clip.clip_id in chosen], present_clips=present)
    if config.mask_clips is None:
        return inputs
    named = read_mask_clips(config.mask_clips, {clip.clip_id for clip in inputs.clips}, folder)
    lacking = sorted(named & inputs.dataset.absent_clip_ids)
    note = f"{len(lacking):,} of the {len(named):,} clips of --mask-clips are not on disk: {first_few(lacking)}"
    return replace(inputs, mask_clip_ids=named, notes=inputs.notes + [note] * bool(lacking))


def _screened(folder: RunFolder) -> set[str]:
    with suppress(AuditError, OSError, pa.ArrowException):  # a new run; a damaged one is mended when it is opened
        return clips_done(folder, folder.read_record(), "screen")
    return set()


def _meeting(condition: str, inputs: Inputs, absent: Collection[str]) -> set[str]:
    clips = inputs.regrouped(inputs.clips)
    names = ("clip_id",) if inputs.item_labels else _COLUMNS
    table = pa.table({name: pa.array([getattr(one, name) for one in clips], PLAN.field(name).type) for name in names})
    table = table.append_column("present", pa.array([clip.clip_id not in absent for clip in clips]))
    try:
        with keeping_ctrl_c(), closing(duckdb.connect(config={**_SEALED, "threads": 1})) as connection:
            connection.from_arrow(table).create("clips")
            rows = connection.table("clips").filter(condition).select("clip_id").fetchall()
    except duckdb.Error as error:
        remedy = f"Write a condition on {', '.join(table.column_names)}, with text in single quotes."
        if inputs.item_labels:
            remedy = "Only clip_id is known before a Dataset's item is read, so choose others with a Subset."
        raise AuditError(
            f"--where {condition!r} cannot be applied: {first_line(error).rstrip('.')}. {remedy}"
        ) from None
    if not rows:
        raise AuditError(f"No clip meets --where {condition!r}. {_example(clips[0])}")
    chosen = {clip_id for (clip_id,) in rows}
    if chosen <= set(absent):
        raise AuditError(f"Every clip that meets --where {condition!r} is absent. `--where present` takes the others.")
    return chosen


def _example(clip: Clip) -> str:
    maps = {"labels": clip.labels, "metadata": clip.metadata}
    facts = [f"{name}[{key!r}] = {value[:40]!r}" for name, values in maps.items() for key, value in values.items()]
    return f"One clip has {', '.join([f'clip_id = {clip.clip_id!r}', *facts[:12]])}."
