"""A scan's screening: what each clip looks like. It shares the audit's table, and with it resume and coverage."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from wherewhen_audit.pipeline.steps.rows import jpeg, non_finite
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, RunState, Settings
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import stored_rows

if TYPE_CHECKING:
    from wherewhen_audit.method.scanning.looks import Looks

_THUMBNAIL_PIXELS = 96


class Embed(BatchStep[None]):
    name = "screen"
    title = "Scanning"
    needs = ()
    uses = "encoder"
    table = Screen.table

    def compute(self, batch: Batch[None], settings: Settings) -> list[Row]:
        import torch

        from wherewhen_audit.method.scanning.looks import looks_of
        from wherewhen_audit.models.families.image_encoder import HEAD

        with torch.no_grad():
            looks = looks_of(batch.video, lambda pictures: batch.model.exact(pictures)[HEAD])
        rows = []
        for number, video in enumerate(batch.video.cpu()):
            look = {name: part[number].half().cpu().numpy().tobytes() for name, part in looks._asdict().items()}
            row = {"look": look, "thumbnail_jpeg": jpeg(video, 1, _THUMBNAIL_PIXELS)}
            rows.append(row if looks.embeddings[number].isfinite().all() else non_finite("output"))
        return rows


def stored_looks(run: RunState, clip_ids: list[str]) -> tuple[Looks, list[Row | None]]:
    """In half precision and in that order, with the file properties."""
    import torch

    from wherewhen_audit.method.scanning.looks import SCENE, Looks

    places = {clip_id: place for place, clip_id in enumerate(clip_ids)}
    parts: dict[str, np.ndarray] = {}
    properties: list[Row | None] = [None] * len(clip_ids)
    columns = ["clip_id", "look", "file_properties"]
    for row in stored_rows(run.folder, "screen", run.record.current["screen"], columns):
        if row["look"] and (place := places.get(row["clip_id"])) is not None:
            properties[place] = row["file_properties"]
            for name, content in row["look"].items():
                values = np.frombuffer(content, np.float16)
                if name not in parts:
                    parts[name] = np.empty((len(clip_ids), len(values)), np.float16)
                parts[name][place] = values
    looks = Looks(**{name: torch.from_numpy(part) for name, part in parts.items()})
    return looks._replace(embeddings=looks.embeddings.unflatten(1, (SCENE + 1, -1))), properties
