"""Arrow schemas of the Parquet files in a run. `docs/format.md` describes each column."""

from typing import Literal

import pyarrow as pa

from wherewhen_audit.schemas.run_record import FORMAT_VERSION

Stage = Literal["screen", "explain", "confirm"]

_METADATA = {"wherewhen_audit.format_version": str(FORMAT_VERSION)}
_TEXT_BY_NAME = pa.map_(pa.string(), pa.string())
_FLOATS = pa.list_(pa.float32())


def _floats(*names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.float32()) for name in names]


def _structs(*fields: tuple[str, pa.DataType]) -> pa.DataType:
    return pa.list_(pa.struct(fields))


def _stage(*fields: tuple[str, pa.DataType]) -> pa.Schema:
    """A row is keyed by its stage and the first three columns. A failure has `error`, and nulls for results."""
    common = [
        ("clip_id", pa.string()),
        ("settings_hash", pa.string()),
        ("attempt", pa.int32()),
        ("error_kind", pa.string()),
        ("error", pa.string()),
        *_floats("decode_seconds", "model_seconds"),
    ]
    return pa.schema([*common, *fields], metadata=_METADATA)


# The fields of `Clip`. Labels are spelled as the model's class names.
PLAN = pa.schema(
    [
        ("clip_id", pa.string()),
        ("path", pa.string()),
        ("source_group", pa.string()),
        ("labels", _TEXT_BY_NAME),
        ("start_seconds", pa.float64()),
        ("stop_seconds", pa.float64()),
        ("first_frame", pa.int64()),
        ("last_frame", pa.int64()),
        ("frames_per_second", pa.float64()),
        ("metadata", _TEXT_BY_NAME),
    ],
    metadata=_METADATA,
)

SCREEN = _stage(
    ("frame_times", pa.list_(pa.float64())),
    ("predictions", _structs(("head", pa.string()), ("class_index", pa.int32()), ("probability", pa.float32()))),
    # Probes: intact, still (several variants), reversed, shuffled (several variants), blurred_still.
    ("scores", _structs(("head", pa.string()), ("probe", pa.string()), ("variant", pa.int8()), ("logits", _FLOATS))),
)

EXPLAIN = _stage(
    ("method", pa.string()),
    (
        "targets",  # by head: the class that the masks explain, and its probability under each edit
        _structs(
            ("head", pa.string()),
            ("class_index", pa.int32()),
            ("masked_class_index", pa.int32()),
            *_floats("intact_probability", "masked_probability"),
            *_floats("without_appearance_probability", "only_appearance_probability"),
            *_floats("without_motion_probability", "only_motion_probability"),
        ),
    ),
    ("prediction_kept", pa.bool_()),
    ("kept_frames", pa.int32()),
    *_floats("appearance_area", "visible_area", "area_to_keep_prediction", "regions_per_kept_frame"),
    # Of `Ma` on kept frames: overlap between frames, mass on moving pixels, and its centre as a share of the frame.
    *_floats("staticness", "share_on_moving_pixels", "centre_x", "centre_y"),
    *_floats("moving_pixel_area"),  # the share of the frame that moves: chance level for share_on_moving_pixels
    *_floats("kept_position"),  # mean position of the kept frames: 0 is the first frame, 1 the last
    *_floats("appearance_deletion_auc", "appearance_insertion_auc", "motion_deletion_auc", "motion_insertion_auc"),
    ("appearance_curve_areas", _FLOATS),  # the share of pixels at each point of the appearance curves
    ("appearance_deletion_curve", _FLOATS),
    ("appearance_insertion_curve", _FLOATS),
    ("motion_deletion_curve", _FLOATS),  # from all frames down to one
    ("motion_insertion_curve", _FLOATS),  # from one frame up to all
    ("curve_seed", pa.int64()),
    ("motion_mask", _FLOATS),
    ("keep", pa.list_(pa.bool_())),
    ("grid_height", pa.int32()),
    ("grid_width", pa.int32()),
    ("upsampling", pa.string()),
    ("appearance_mask", pa.binary()),
)

CONFIRM = _stage(
    ("donor_clip_ids", pa.list_(pa.string())),  # clips of other classes
    *_floats("region_area"),
    (
        "edits",  # by head: the probability of the clip's predicted class, averaged over donors
        _structs(
            ("head", pa.string()),
            ("class_index", pa.int32()),
            *_floats("intact_probability", "erased_probability", "erased_control_probability"),
            *_floats("donor_probability", "pasted_probability", "pasted_control_probability"),
        ),
    ),
)

STAGE_SCHEMAS: dict[Stage, pa.Schema] = {"screen": SCREEN, "explain": EXPLAIN, "confirm": CONFIRM}
