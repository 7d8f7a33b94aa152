"""--groups-from: a scan's inferred groups and leaks, applied to a run's clips."""

import json
from collections import defaultdict
from dataclasses import replace

from wherewhen_audit.datasets.clips import TRAINING_SPLIT, Clip
from wherewhen_audit.datasets.frames import DecodedClip, FrameSource
from wherewhen_audit.datasets.torch_items import same_signature
from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.steps.registry import run_folder
from wherewhen_audit.schemas.tables import Row

NO_GROUPS = "gives no source groups, so the intervals assume that its clips are independent."
_COMPARED_ITEMS = 4
_SCANNED = """
    select * exclude (metadata), metadata['split'] as split, metadata['index'] as index,
        case when split <> $training and exists (from stored_plan where metadata['split'] = $training)
            then clip_id in (select clip_id from leaks) end as is_leaked
    from stored_plan
    join (select clip_id, inferred_group from inferred_groups) using (clip_id)
    join (select clip_id, item_signature from latest_screen) using (clip_id)
"""


class Regrouping:
    def __init__(self, scan: str, clips: list[Clip], items: FrameSource | None) -> None:
        """`items` is the source of a torch Dataset's frames."""
        from wherewhen_audit.queries.run import StoredRun

        run = StoredRun(run_folder(scan), {}, ())
        if "relatives" not in run.record.current:
            raise AuditError(
                f"--groups-from {scan} is not a finished scan. Run `wherewhen-audit scan`, and give its --out."
            )
        rows = run.rows(_SCANNED, {"training": TRAINING_SPLIT})
        self._rows = _of_files(rows, clips) if items is None else _of_items(rows, clips, items)
        if not self._rows:
            raise AuditError(f"The scan {scan} has none of these clips, such as {clips[0].path}. Scan this dataset.")
        groups = len({row["inferred_group"] for row in self._rows.values()})
        self.notes = [
            f"The scan {scan} puts {len(self._rows):,} of the {len(clips):,} clips into {groups:,} source groups."
        ]

    def applied(self, clip: Clip) -> Clip:
        if (row := self._rows.get(clip.clip_id)) is None:
            return clip
        leaked = {} if row["is_leaked"] is None else {"is_leaked": json.dumps(row["is_leaked"])}
        return replace(clip, source_group=row["inferred_group"], metadata=clip.metadata | leaked)


def _of_files(rows: list[Row], clips: list[Clip]) -> dict[str, Row]:
    """By file and segment, or by id if the files have all moved. A file in two splits counts in the held-out one."""
    place = ("path", "start_seconds", "stop_seconds", "first_frame", "last_frame")
    by_place = {
        tuple(row[name] for name in place): row for row in sorted(rows, key=lambda row: row["is_leaked"] is not None)
    }
    found = {clip.clip_id: row for clip in clips if (row := by_place.get(tuple(getattr(clip, name) for name in place)))}
    by_id = {row["clip_id"]: row for row in rows}
    return found or {clip.clip_id: by_id[clip.clip_id] for clip in clips if clip.clip_id in by_id}


def _of_items(rows: list[Row], clips: list[Clip], items: FrameSource) -> dict[str, Row]:
    """The scanned Dataset whose items have the same pixels, by index."""
    by_split: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        if row["item_signature"]:
            by_split[row["split"]][row["index"]] = row
    for by_index in by_split.values():
        sample = [clip for clip in clips if clip.clip_id in by_index][:: max(1, len(clips) // _COMPARED_ITEMS)]
        if sample and all(
            isinstance(item, DecodedClip)
            and same_signature(item.columns["item_signature"], by_index[clip.clip_id]["item_signature"])
            for clip, item in zip(sample, items.read(sample), strict=True)
        ):
            return by_index
    return {}
