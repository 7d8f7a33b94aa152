"""Cue tests of what the masks show, for the classes in which the pixels' cues have proven nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.steps.cue_rows import cue_table
from wherewhen_audit.pipeline.steps.cue_sample import class_samples
from wherewhen_audit.pipeline.steps.cues import Cues, screened_clips
from wherewhen_audit.pipeline.steps.stage import Item, Settings, Setup
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.mask_codec import APPEARANCE_COLUMNS, decode_appearance
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import clips_with_masks, predicted_classes, stored_rows

if TYPE_CHECKING:
    from torch import Tensor

    from wherewhen_audit.method.cues.cue import Proposer
    from wherewhen_audit.method.cues.shot import Shot
    from wherewhen_audit.pipeline.session import Session

_FEWEST_MASKED_GROUPS = 3
_PROVEN = "from shortcuts semi join (from tried_cues where stage = 'cues') using (cue_id) where proven"


class MaskCues(Cues):
    table = cue_table("mask_cues")
    title = "Testing masks"

    def applies_to(self, config: RunConfig) -> bool:
        return super().applies_to(config) and bool(config.masks_per_class)

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        masks = {"masks": record.current["explain"], "masks_per_class": config.masks_per_class, "seed": config.seed}
        return masks | super().settings(config, record)

    def choose(self, session: Session, setups: Sequence[Setup]) -> list[Item]:
        folder, record, names = session.folder, session.record, session.record.model.class_names
        explained = clips_with_masks(folder, record)
        predicted = {head: predicted_classes(folder, record, head) for head in names}

        def has_mask(clip: Clip, head: str, name: str) -> bool:
            return clip.clip_id in explained and predicted[head].get(clip.clip_id) == name

        items = []
        for item in class_samples(screened_clips(session), names, record.model.multi_label_heads, has_mask):
            about = item.earlier_row or {}
            key = about["head"], about["class_name"]
            masked = [clip for clip in (item.clip, *item.companions)[: about["own_clips"]] if has_mask(clip, *key)]
            if len({clip.source_group for clip in masked}) >= _FEWEST_MASKED_GROUPS:
                items.append((key, replace(item, earlier_row=about | {"masks": [clip.clip_id for clip in masked]})))
        proven = {(row["head"], row["class_name"]) for row in session.stored_run().rows(_PROVEN)} if items else set()
        return [item for key, item in items if key not in proven]

    def furnish(self, session: Session, items: list[Item]) -> Iterator[Item]:
        wanted = {clip_id for item in items for clip_id in (item.earlier_row or {})["masks"]}
        rows = stored_rows(session.folder, "explain", session.record.current["explain"], APPEARANCE_COLUMNS)
        masks = {row["clip_id"]: row for row in rows if row["error"] is None and row["clip_id"] in wanted}
        for item in super().furnish(session, items):
            about = item.earlier_row or {}
            yield replace(item, earlier_row=about | {"masks": {clip_id: masks[clip_id] for clip_id in about["masks"]}})

    def proposers(self, about: Row) -> dict[str, Proposer]:
        from wherewhen_audit.method.cues.registry import FROM_MASKS

        return {name: propose for name, propose in FROM_MASKS.items() if name != "object" or about["head"] == "verb"}

    def shot(self, clip: Clip, video: Tensor, about: Row) -> Shot:
        import torch

        from wherewhen_audit.method.cues.patches import masked_patch

        shot = super().shot(clip, video, about)
        if (row := about["masks"].get(clip.clip_id)) is None:
            return shot
        appearance = torch.from_numpy(decode_appearance(row, (video.shape[2], video.shape[3])))
        return replace(shot, masked=masked_patch(video, appearance, torch.tensor(row["keep"])))
