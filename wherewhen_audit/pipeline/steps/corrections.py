"""The model's real mistakes, edited: without a proven cue of the class that it gave, or with one of the right class."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from wherewhen_audit.pipeline.steps.cue_items import Editing, EditingStep, cue_keys
from wherewhen_audit.pipeline.steps.reels import MOST_REEL_FRAMES
from wherewhen_audit.pipeline.steps.rows import jpeg, non_finite
from wherewhen_audit.pipeline.steps.step import Batch, Item, RunState, Settings
from wherewhen_audit.pipeline.steps.swaps import Swaps
from wherewhen_audit.pipeline.steps.trial import CUE_KEY, IN_FORCE
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row, step_table
from wherewhen_audit.storage.ledger import predicted_classes, stored_rows, stored_segments

_CANDIDATES = """
    from candidate_errors qualify row_number() over (partition by cue_id, is_added order by md5(clip_id)) <= ?
    order by proposal_id, name, clip_id
"""
_PICTURED = """
    select proposal_id, name, clip_id from explained_errors join tried_cues using (cue_id)
    qualify row_number() over (partition by cue_id order by edit desc, md5(clip_id)) <= 2
"""
_SIDES = ("intact", "edited", "control")

Sides = tuple[np.ndarray, Row | None]  # the three clips, and their picture if it is wanted


@dataclass(frozen=True)
class Correcting(Editing):
    """A swap's two companions are the donors of the edit and of its control."""

    head: str


class Corrections(EditingStep[Correcting]):
    name = "corrections"
    title = "Explaining errors"
    needs = ("reels",)
    uses = "classifier"
    unit = "errors"
    batch_size = 4
    table = step_table(
        "corrections",
        *CUE_KEY,
        ("donor_clip_ids", pa.list_(pa.string())),  # of a swap and of its control
        ("is_pictured", pa.bool_()),  # an example, which repeats another row's edit
        *((f"{side}_index", pa.int32()) for side in _SIDES),  # the answers; null where the edit does not apply
        ("error_reel", pa.struct([("frames", pa.int32()), *((f"{side}_jpeg", pa.binary()) for side in _SIDES)])),
        large_columns=("error_reel",),
        in_force=IN_FORCE,
    )

    def applies_to(self, run: RunState) -> bool:
        return "propose" in run.record.current

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        return {"corrects": record.current["trial"]} | super().settings(config, record)

    def rounds(self, run: RunState) -> Iterator[list[Item[Correcting]]]:
        if not _has_errors(run) or not (candidates := run.stored_run().rows(_CANDIDATES, [run.config.cue_clips])):
            return
        clips, swaps, items = {clip.clip_id: clip for clip in run.screened_clips()}, Swaps(run), {}
        sources = {one.proposal_id: one.source for one in run.record.proposals}
        for row in candidates:
            if row["clip_id"] in clips and (
                row["sha256"] or run.inputs.edits_of(sources[row["proposal_id"]], run.record)
            ):
                clip, is_added, cue = clips[row["clip_id"]], row["is_added"], (row["proposal_id"], row["name"])
                donors = (
                    swaps.donors(row["head"], row["swaps"]).of_counterfactual(clip, row["class_name"], is_added)
                    if row["swaps"]
                    else ()
                )
                keys = cue_keys(*cue, "added" if is_added else "removed", clip.clip_id)
                keys |= {"is_added": is_added, "is_pictured": False, "donor_clip_ids": [one.clip_id for one in donors]}
                items[*cue, clip.clip_id] = Item(clip, Correcting(is_added, row["head"]), keys, donors)
        swaps.segment([item.clip for item in items.values() if item.companions])
        yield list(items.values())
        pictured = filter(None, (items.get(tuple(row.values())) for row in run.stored_run().rows(_PICTURED)))
        yield [
            replace(one, keys=one.keys | {"item_id": f"pictured/{one.item_id}", "is_pictured": True})
            for one in pictured
        ]

    def furnish(self, run: RunState, items: list[Item[Correcting]]) -> Iterator[Item[Correcting]]:
        sources = {one.proposal_id: one.source for one in run.record.proposals}
        for (proposal_id, name), group in groupby(items, lambda item: itemgetter("proposal_id", "name")(item.keys)):
            own, key = list(group), run.record.current["propose"]
            folds = stored_rows(
                run.folder, "propose", key, ["represents", "saved_cue"], item_id=[proposal_id], name=[name]
            )
            saved = next(fold["saved_cue"] for fold in folds if fold["represents"])
            cue = saved or run.inputs.edits_of(sources[proposal_id], run.record)
            segments = stored_segments(
                run.folder, run.record, {c.clip_id for one in own if one.companions for c in one.clips}
            )
            for item in own:
                parted = {clip.clip_id: segments[clip.clip_id] for clip in item.clips if item.companions}
                yield replace(item, task=replace(item.task, cue=cue, segments=parted))

    def calls_for_each(self, settings: Settings) -> int:
        return len(_SIDES)

    def feed(self, batch: Batch[Correcting], settings: Settings) -> list[Sides | None]:
        return [_sides(batch, item) for item in batch.items]

    def compute(self, batch: Batch[Correcting], settings: Settings) -> list[Row]:
        fed = zip(batch.items, batch.fed, strict=True)
        return [_row(batch, item.task.head, *sides) if sides else {} for item, sides in fed]


def _has_errors(run: RunState) -> bool:
    """Which spares a flawless run the views."""
    answers = {head: predicted_classes(run.folder, run.record, head) for head in run.record.model.class_names}
    return any(
        answers[head].get(clip.clip_id, label) != label for clip in run.plan for head, label in clip.labels.items()
    )


def _sides(batch: Batch[Correcting], item: Item[Correcting]) -> Sides | None:
    import torch

    from wherewhen_audit.cues.counterfactual import counterfactual
    from wherewhen_audit.cues.saving import cue_from_bytes

    cue = cue_from_bytes(item.task.cue) if isinstance(item.task.cue, bytes) else item.task.cue
    assert cue is not None
    shot, *donors = (batch.shot(clip, item.task.segments) for clip in item.clips)
    with torch.no_grad():
        if not (made := counterfactual(cue, shot, donors, is_added=item.task.is_added)):
            return None
        videos = torch.stack([shot.video, made.edited.clamp(0, 1), made.control().clamp(0, 1)])
    if not item.keys["is_pictured"]:
        return videos.numpy(), None
    frames = min(videos.shape[2], MOST_REEL_FRAMES)
    pictures = {f"{side}_jpeg": jpeg(one, frames) for side, one in zip(_SIDES, videos, strict=True)}
    return videos.numpy(), {"frames": frames} | pictures


def _row(batch: Batch[Correcting], head: str, videos: np.ndarray, reel: Row | None) -> Row:
    import torch

    with torch.no_grad():  # one at a time, since a batch is sized for one clip an item
        clips = torch.tensor(videos, device=batch.model.device).split(1)
        logits = torch.cat([batch.model.exact(one)[head] for one in clips])
    if not logits.isfinite().all():
        return non_finite("output, with a cue added or removed,")
    answers = {f"{side}_index": index for side, index in zip(_SIDES, logits.argmax(1).tolist(), strict=True)}
    return answers | {"error_reel": reel}
