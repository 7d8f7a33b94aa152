"""The tables that `cues/evidence.py` makes of `cue_trials`. No threshold enters them."""

from collections import defaultdict

import duckdb
import pyarrow as pa

from wherewhen_audit.cues.evidence import Called, Direction, least_p_value, p_value

_KEY = [("cue_id", pa.string()), ("is_added", pa.bool_())]
_COUNTS = (
    "edits",
    "edited_clips",
    "source_groups",
    "witness_groups",
    "called_intact",
    "called_edited",
    "called_control",
)
_SHARES = ("gross_effect", "effect", "low", "high", "contrary_share", "independent_clips", "p_value", "least_p_value")
EFFECT_TABLES = {
    # For each cue and direction. The p-values are the cue's.
    "cue_effects": pa.schema(
        [*_KEY, ("can_prove", pa.bool_()), *((n, pa.int32()) for n in _COUNTS), *((n, pa.float64()) for n in _SHARES)]
    ),
    # For each edit. The other clip is the one of another class: the edited one, or in a swap its donor.
    "cue_gains": pa.schema(
        [*_KEY, *((n, pa.string()) for n in ("clip_id", "source_group", "other_clip_id")), ("net", pa.int32())]
    ),
}
_ANSWERS = """
    select cue_id, removal_proves, control_is_baseline, is_added, if(is_added, clip_id, donor_clip_id),
        clip_id, source_group, intact_lead > 0, edited_lead > 0, control_lead > 0
    from cue_trials join tried_cues using (cue_id) order by cue_id, is_added, clip_id, draw
"""


def effect_tables(connection: duckdb.DuckDBPyConnection) -> dict[str, pa.Table]:
    cues: dict[tuple[str, bool, bool], dict[bool, list[Called]]] = defaultdict(lambda: defaultdict(list))
    other_clips = defaultdict(list)
    for cue_id, removal_proves, is_baseline, is_added, other_clip_id, *called in connection.execute(
        _ANSWERS
    ).fetchall():
        cues[cue_id, removal_proves, is_baseline][is_added].append(Called(*called))
        other_clips[cue_id, is_added].append(other_clip_id)
    rows: dict[str, list[dict[str, object]]] = {name: [] for name in EFFECT_TABLES}
    for (cue_id, removal_proves, is_baseline), sides in cues.items():
        directions = [Direction(*side, removal_proves, is_baseline) for side in sides.items()]
        tests = {"p_value": p_value(directions), "least_p_value": least_p_value(directions)}
        for one in directions:
            key = {"cue_id": cue_id, "is_added": one.is_added}
            rows["cue_effects"].append(key | {"can_prove": one.can_prove} | _figures(one) | tests)
            gains = zip(one.clips, one.net.gains, other_clips[cue_id, one.is_added], strict=True)
            rows["cue_gains"] += [
                key | {"clip_id": clip.clip_id, "source_group": clip.source_group, "net": net, "other_clip_id": other}
                for clip, net, other in gains
            ]
    return {name: pa.Table.from_pylist(rows[name], schema) for name, schema in EFFECT_TABLES.items()}


def _figures(direction: Direction) -> dict[str, object]:
    clips, net, (low, high) = direction.clips, direction.net, direction.interval
    return {
        "edits": len(clips),
        "edited_clips": net.distinct_clips,
        "source_groups": len(set(net.source_groups)),
        "witness_groups": net.witness_groups,
        "called_intact": sum(clip.intact for clip in clips),
        "called_edited": sum(clip.edited for clip in clips),
        "called_control": sum(bool(clip.control) for clip in clips) if direction.is_controlled else None,
        "gross_effect": direction.gross.share,
        "effect": net.share,
        "low": low,
        "high": high,
        "contrary_share": net.contrary_share,
        "independent_clips": net.independent_clips,
    }
