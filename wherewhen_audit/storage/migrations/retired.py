"""Tables that no step writes any more, and whose rows stay readable."""

import pyarrow as pa

from wherewhen_audit.schemas.tables import floats, step_table, structs

_EDITS = structs(
    ("head", pa.string()),
    ("class_index", pa.int32()),
    *floats("intact_probability", "erased_probability", "erased_control_probability"),
    *floats("donor_probability", "pasted_probability", "pasted_control_probability"),
)
# Behind the view `clip_edits`.
CONFIRM = step_table("confirm", ("donor_clip_ids", pa.list_(pa.string())), *floats("region_area"), ("edits", _EDITS))

# Of saved cues: the kind that now makes the edit. This one pasted what the masks showed, as a region does.
RETIRED_KINDS = {"Object": "Region"}
