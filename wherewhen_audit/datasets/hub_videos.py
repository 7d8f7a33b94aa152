"""A Hugging Face Dataset with a Video column, as a manifest of its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wherewhen_audit.datasets.item_parts import LABEL_KEYS, label_names
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR


def has_video_files(data: Any) -> bool:
    """Not if its own transform makes its clips."""
    if isinstance(data, Mapping):
        return bool(data) and all(map(has_video_files, data.values()))
    features, form = getattr(data, "features", None), getattr(data, "format", None)
    if not isinstance(features, Mapping) or not isinstance(form, Mapping) or form.get("type") == "custom":
        return False
    return any(type(feature).__name__ == "Video" for feature in features.values())


def as_manifest(data: Any, keys: Mapping[str, Any]) -> pd.DataFrame:
    """`keys` may name the columns of the video, the label and the group. A dict of Datasets gives their splits."""
    if isinstance(data, Mapping):
        return pd.concat([as_manifest(one, keys).assign(split=split) for split, one in data.items()], ignore_index=True)
    features = data.features
    for role, name in keys.items():
        if name not in features:
            raise AuditError(f"item_keys has the {role} {name!r}, and the Dataset's columns are {', '.join(features)}.")
    videos = [name for name, feature in features.items() if type(feature).__name__ == "Video"]
    video = keys.get("video", videos[0])
    paths = [
        (one or {}).get("path") for batch in data.with_format("arrow").iter(64) for one in batch[video].to_pylist()
    ]
    if not any(path and Path(path).is_file() for path in paths[:100]):
        raise AuditError(
            f"The Dataset's column {video!r} holds videos that are no files here, and so no frames are chosen. Give it "
            "the transform that makes your model's clips: data.with_transform(...)."
        )
    label = keys.get("label", next((name for name in LABEL_KEYS if name in features), None))
    table, sources = data.remove_columns(videos).with_format("arrow")[:], {"label": label, "group": keys.get("group")}
    others = [name for name in features if name not in (*videos, *LABEL_KEYS, label, "path")]
    plain = (name for name in others if label_names(features[name]) or type(features[name]).__name__ == "Value")
    sources = {name: name for name in plain} | {column: name for column, name in sources.items() if name}
    columns = {
        column: [_written(value, label_names(features[name])) for value in table[name].to_pylist()]
        for column, name in sources.items()
    }
    return pd.DataFrame({"path": paths} | columns)


def _written(value: Any, names: list[str]) -> str:
    if isinstance(value, list):
        return LABEL_SEPARATOR.join(_written(one, names) for one in value)
    if value is None or (names and value < 0):
        return ""
    return names[value] if names else str(value)
