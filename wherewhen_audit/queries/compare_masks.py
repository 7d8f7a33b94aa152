"""Where the masks moved from one run to another, on the clips that both have explained."""

import pyarrow as pa

from wherewhen_audit.queries.library import read_sql
from wherewhen_audit.queries.run import StoredRun

_LEAST_CHANGE = 0.05  # of the frame's side, of its area, or of a mask
_COLUMNS = {"likeness": "likeness"} | {one: f"{one}_change" for one in ("x", "y", "area", "actor", "object", "scene")}
_BOUNDS = {
    "": "mean",
    "_low": "clamp(mean - margin, if(measure = 'likeness', 0, -1), 1)",
    "_high": "clamp(mean + margin, -1, 1)",
}


def compare_masks(first: StoredRun, second: StoredRun) -> pa.Table:
    """One row for each head and class. The first run's source groups hold for both."""
    measures = (
        f"any_value({value}) filter (measure = '{measure}') as {column}{end}"
        for measure, column in _COLUMNS.items()
        for end, value in _BOUNDS.items()
    )
    ours, theirs = first.record, second.record
    parameters = {
        "least_change": _LEAST_CHANGE,
        "has_same_geometry": ours.model.sampling.geometry == theirs.model.sampling.geometry,
        "has_same_segments": ours.current.get("segment") == theirs.current.get("segment"),
    }
    return first.arrow(read_sql("comparison/masks").format(measures=", ".join(measures)), parameters, b=second)
