"""A Hugging Face Dataset with a Video column, as a manifest of its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wherewhen_audit.datasets.item_parts import HEAD_KEYS, LABEL_KEYS
from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.model_card import LABEL_SEPARATOR


def has_video_files(data: Any) -> bool:
    """Not if its own transform makes its clips."""
    features, form = getattr(data, "features", None), getattr(data, "format", None)
    if not isinstance(features, Mapping) or not isinstance(form, Mapping) or form.get("type") == "custom":
        return False
    return any(type(feature).__name__ == "Video" for feature in features.values())


def as_manifest(data: Any) -> pd.DataFrame:
    features = data.features
    video = next(name for name, feature in features.items() if type(feature).__name__ == "Video")
    paths = [one["path"] for batch in data.with_format("arrow").iter(64) for one in batch[video].to_pylist()]
    table = data.remove_columns(video).with_format("arrow")[:]
    if not any(path and Path(path).is_file() for path in paths[:100]):
        raise AuditError(
            f"The Dataset's column {video!r} holds videos that are no files here, and so no frames are chosen. Give it "
            "the transform that makes your model's clips: data.with_transform(...)."
        )
    columns = {"path": paths}
    label = next((name for name in LABEL_KEYS if name in features), None)
    for name, feature in features.items():
        values, names = table[name].to_pylist() if name != video else [], _names_of(feature)
        if name == label or name in HEAD_KEYS:
            columns["label" if name == label else name] = [_written(value, names) for value in values]
        elif name != "path" and (names or type(feature).__name__ == "Value"):
            columns[name] = [_written(value, names) for value in values]
    return pd.DataFrame(columns)


def _names_of(feature: Any) -> list[str]:
    return getattr(getattr(feature, "feature", feature), "names", None) or []


def _written(value: Any, names: list[str]) -> str:
    if isinstance(value, list):
        return LABEL_SEPARATOR.join(_written(one, names) for one in value)
    if value is None or (names and value < 0):
        return ""
    return names[value] if names else str(value)
