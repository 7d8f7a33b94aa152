"""Groups that the dataset does not give: a scan's, with its leaks, by --groups-from, or else the run's own guess."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace

from wherewhen_audit.datasets.clips import SEGMENT_FIELDS, TRAINING_SPLIT, Clip
from wherewhen_audit.datasets.frames import DecodedClip, FrameSource
from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.scanning.recordings import first_of_recording
from wherewhen_audit.method.scanning.relatives import Link, connected
from wherewhen_audit.pipeline.inputs.changed_videos import changed_video
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.signatures import same_signature
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.run_folder import RunFolder

_COMPARED_ITEMS = 4
_LEAK_METADATA = {None: {}, True: {"is_leaked": "true"}, False: {"is_leaked": "false"}}
_SCANNED = """
    select * exclude (metadata), metadata['split'] as split, metadata['index'] as index,
        case when split not in ($training, '') and exists (from stored_plan where metadata['split'] = $training)
            then clip_id in (select clip_id from leaks) end as is_leaked
    from stored_plan
    join (select clip_id, inferred_group from inferred_groups) using (clip_id)
    join (select clip_id, item_signature from latest_screen) using (clip_id)
"""


class Regrouping:
    def __init__(self, folder: RunFolder, clips: list[Clip], items: FrameSource | None) -> None:
        """`items` is the source of a torch Dataset's frames."""
        run, scan = StoredRun(folder, {}, ()), folder.location
        if "relatives" not in run.record.current:
            raise AuditError(
                f"--groups-from {scan} is not a finished scan. Run `wherewhen-audit scan`, and give its --out."
            )
        rows = run.rows(_SCANNED, {"training": TRAINING_SPLIT})
        self._rows = _of_files(rows, clips, run) if items is None else _of_items(rows, clips, items)
        if not self._rows:
            raise AuditError(f"The scan {scan} has none of these clips, such as {clips[0].path}. Scan this dataset.")
        groups = len({row["inferred_group"] for row in self._rows.values()})
        self.notes = [
            f"The scan {scan} puts {len(self._rows):,} of the {len(clips):,} clips into {groups:,} source groups."
        ]

    def applied(self, plan: list[Clip]) -> list[Clip]:
        """Annotated groups stay whole."""
        rows = [self._rows.get(clip.clip_id, {}) for clip in plan]
        inferred = [row.get("inferred_group", clip.source_group) for clip, row in zip(plan, rows, strict=True)]
        firsts: dict[str, int] = {}
        links = [
            Link(place, firsts.setdefault(clip.source_group, place), 1, "group") for place, clip in enumerate(plan)
        ]
        return [
            replace(clip, source_group=inferred[first], metadata=clip.metadata | _LEAK_METADATA[row.get("is_leaked")])
            for clip, row, first in zip(plan, rows, connected(links, inferred), strict=True)
        ]


def with_found_recordings(plan: list[Clip], palettes: Mapping[str, bytes]) -> list[Clip]:
    """A clip with no label or no palette is linked to no other. Clips that share a group stay together."""
    known = sorted((clip for clip in plan if clip.labels and clip.clip_id in palettes), key=lambda clip: clip.clip_id)
    labels = [repr(sorted(clip.labels.items())) for clip in known]
    firsts = first_of_recording([palettes[clip.clip_id] for clip in known], labels) if known else ()
    joined_to: dict[str, str] = {}

    def root(group: str) -> str:
        while group in joined_to:
            group = joined_to[group]
        return group

    for clip, first in zip(known, firsts, strict=True):
        if (own := root(clip.source_group)) != (other := root(known[first].source_group)):
            joined_to[own] = other
    return [replace(clip, source_group=root(clip.source_group)) for clip in plan]


def _of_files(rows: list[Row], clips: list[Clip], scan: StoredRun) -> dict[str, Row]:
    """By file and segment. If they have all moved, by as much of each path as still tells them apart."""
    rows = sorted(rows, key=lambda row: row["is_leaked"] is not None)  # a file in two splits counts as held out
    for kept_parts in (None, 3, 2, 1):

        def place(one: Row, kept_parts: int | None = kept_parts) -> tuple[object, ...]:
            return *one["path"].split("/")[-(kept_parts or 0) :], *(one[name] for name in SEGMENT_FIELDS)

        by_place = {place(row): row for row in rows}
        found = [(clip, row) for clip in clips if (row := by_place.get(place(asdict(clip))))]
        is_ambiguous = kept_parts and len(by_place) < len(rows)
        if found and not is_ambiguous:
            if change := changed_video(scan.folder, scan.record, {row["clip_id"]: clip for clip, row in found}):
                raise AuditError(f"The scan {scan.folder.location} is of other videos: {change}. Scan this dataset.")
            return {clip.clip_id: row for clip, row in found}
    return {}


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
