"""Proposing what the masks show, for the classes in which the pixels' cues have proven nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.inputs.plan import FEWEST_MASKED_GROUPS
from wherewhen_audit.pipeline.steps.cue_sample import class_samples, clip_ids_in
from wherewhen_audit.pipeline.steps.propose import Propose, Search
from wherewhen_audit.pipeline.steps.step import Batch, Item, RunState
from wherewhen_audit.schemas.mask_codec import decode_appearance
from wherewhen_audit.schemas.run_record import settings_hash
from wherewhen_audit.storage.ledger import clips_with_masks, predicted_classes, stored_appearances

if TYPE_CHECKING:
    from wherewhen_audit.cues.shot import Shot

_PROVEN = "from shortcuts semi join (from tried_cues where origin = 'pixels') using (cue_id) where proven"


class ProposeFromMasks(Propose):
    name = "propose_from_masks"
    title = "Proposing from masks"
    needs = ("explain", "trial")
    followed_by = ("trial", "reels", "corrections")
    origin = "masks"

    def applies_to(self, run: RunState) -> bool:
        return super().applies_to(run) and run.config.wants_masks

    def prepare(self, run: RunState) -> None:
        """Its samples are not known until the masks are."""

    def rounds(self, run: RunState) -> Iterable[list[Item[Search]]]:
        folder, record, card = run.folder, run.record, run.record.model
        named = sorted(run.inputs.mask_clip_ids)
        sample_key = settings_hash({"clips": named}) if named else run.config.masks_per_class
        source = f"{record.current['explain']}/{sample_key}/{run.config.seed}/{record.current['segment']}"
        explained = clips_with_masks(folder, record)
        predicted = {head: predicted_classes(folder, record, head) for head in card.class_names}

        def has_mask(clip: Clip, head: str, name: str) -> bool:
            return clip.clip_id in explained and predicted[head].get(clip.clip_id) == name

        searches = []
        for sample in class_samples(run.screened_clips(), card.class_names, card.multi_label_heads, has_mask):
            masked = [clip for clip in sample.own if has_mask(clip, sample.head, sample.class_name)]
            if len({clip.source_group for clip in masked}) >= FEWEST_MASKED_GROUPS:
                searches.append(Search(sample, self.names(), source, masks={c.clip_id: {} for c in masked}))
        proven = {(row["head"], row["class_name"]) for row in run.stored_run().rows(_PROVEN)} if searches else set()
        proven -= {(one.head, one.class_name) for one in record.proposals if one.source == source}  # begun already
        searches = [one for one in searches if (one.sample.head, one.sample.class_name) not in proven]
        run.keep_frames(clip_ids_in(one.sample for one in searches))
        return [self.items(run, searches, lambda one: one.source == source)]

    def furnish(self, run: RunState, items: list[Item[Search]]) -> Iterator[Item[Search]]:
        wanted = {clip_id for item in items for clip_id in item.task.masks}
        masks = stored_appearances(run.folder, run.record, wanted)
        for item in super().furnish(run, items):
            yield replace(item, task=replace(item.task, masks={clip_id: masks[clip_id] for clip_id in item.task.masks}))

    def shots(self, batch: Batch[Search]) -> tuple[list[Shot], list[Shot]]:
        import torch

        from wherewhen_audit.cues.kinds.region import masked_patch

        def masked(shot: Shot) -> Shot:
            if (row := batch.items[0].task.masks.get(shot.clip_id)) is None:
                return shot
            appearance = torch.from_numpy(decode_appearance(row, (shot.shape[1], shot.shape[2])))
            return replace(shot, masked=masked_patch(shot.video, appearance, torch.tensor(row["keep"])))

        own, others = super().shots(batch)
        return list(map(masked, own)), others
