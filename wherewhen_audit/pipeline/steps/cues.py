"""Cue tests: for each class, what editing a sample of clips does to the model's answers.

An item is a class. Its row is keyed by the first of its clips, and the rest of the sample are that clip's companions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.steps.cue_rows import cue_columns, cue_table
from wherewhen_audit.pipeline.steps.cue_sample import OTHER_CLIPS, OWN_CLIPS, class_samples
from wherewhen_audit.pipeline.steps.rows import non_finite
from wherewhen_audit.pipeline.steps.stage import Batch, Item, Settings, Setup, Stage
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import intact_logits, latest_outcomes, succeeded

if TYPE_CHECKING:
    from torch import Tensor

    from wherewhen_audit.method.cues.cue import Proposer
    from wherewhen_audit.method.cues.shot import Shot
    from wherewhen_audit.models.speedups.tuning import TunedModel
    from wherewhen_audit.pipeline.session import Session

_MOST_NON_FINITE_SHARE = 0.1  # of a cue's trials, which are left out


class Cues(Stage):
    """Of the cues that are proposed from pixels."""

    table = cue_table("cues")
    title = "Testing cues"
    unit = "classes"
    takes_one_item = True
    stops_early = True

    def applies_to(self, config: RunConfig) -> bool:
        return not config.skip_cues

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        from wherewhen_audit.method.cues import folds, registry, trial

        return {
            "cues": [*registry.FROM_PIXELS, *registry.FROM_MASKS],
            "own_clips": [trial.FIRST_OWN_CLIPS, OWN_CLIPS],
            "other_clips": [trial.FIRST_OTHER_CLIPS, OTHER_CLIPS],
            "folds": folds.FOLDS,
            "controlled_from": trial.CONTROLLED_FROM,
            "screened": record.screened_sha256[:16],
        } | super().settings(config, record)

    def choose(self, session: Session, setups: Sequence[Setup]) -> list[Item]:
        card = session.record.model
        return list(class_samples(screened_clips(session), card.class_names, card.multi_label_heads))

    def furnish(self, session: Session, items: list[Item]) -> Iterator[Item]:
        """With the screening's answers on the intact clips, which spares a third of the model's passes."""
        wanted = {clip.clip_id for item in items for clip in (item.clip, *item.companions)}
        stored = intact_logits(session.folder, session.record, wanted)
        for item in items:
            about = item.earlier_row or {}
            screened = [stored.get((clip.clip_id, about["head"])) for clip in (item.clip, *item.companions)]
            yield replace(item, earlier_row=about | {"screened": screened})

    def proposers(self, about: Row) -> dict[str, Proposer]:
        from wherewhen_audit.method.cues.registry import FROM_PIXELS

        return FROM_PIXELS

    def shot(self, clip: Clip, video: Tensor, about: Row) -> Shot:
        from wherewhen_audit.method.cues.shot import Shot

        return Shot(clip.clip_id, clip.source_group, video)

    def compute(self, model: TunedModel, batch: Batch, settings: Settings) -> list[Row]:
        import torch

        from wherewhen_audit.method.cues.trial import ClassTrial, leads_of

        [item] = batch.items
        about, videos = item.earlier_row or {}, [batch.video[0], *batch.companions[0]]
        head, class_index, own_count = about["head"], about["class_index"], about["own_clips"]
        clips = (item.clip, *item.companions)
        shots = [self.shot(clip, video.cpu(), about) for clip, video in zip(clips, videos, strict=True)]

        def leads(logits: Tensor) -> list[float]:
            return leads_of(logits, class_index, is_multi_label=head in model.multi_label_heads)

        def lead(video: Tensor) -> list[float]:
            return leads(model.exact(video.to(batch.video.device))[head])

        known_leads = {  # a Dataset may augment at random, and a file may have been replaced
            shot: leads(torch.tensor(screened[1])[None])[0]
            for shot, checksum, screened in zip(shots, batch.checksums[0], about["screened"], strict=True)
            if screened and screened[0] == checksum
        }

        def answer(video: Tensor) -> Row:
            logits = model.exact(video[None].to(batch.video.device))[head][0]
            if head in model.multi_label_heads:
                return {"class_index": class_index, "probability": float(logits[class_index].sigmoid())}
            return {"class_index": int(logits.argmax()), "probability": float(logits.softmax(0).max())}

        with torch.no_grad():
            trial, proposers = (
                ClassTrial(shots[:own_count], shots[own_count:], lead, known_leads),
                self.proposers(about),
            )
            tried = {n: one for n in proposers if (one := trial.tried(proposers[n], stops_early=self.stops_early))}
            sums = [
                torch.tensor([t.intact_lead + t.edited_lead + (t.control_lead or 0) for t in one.trials])
                for one in tried.values()
            ]
            if any((~one.isfinite()).float().mean() > _MOST_NON_FINITE_SHARE for one in sums):
                return [non_finite("output on edited clips")]
            return [{"head": head, "class_index": class_index} | cue_columns(self.name, tried, answer)]


def screened_clips(session: Session) -> list[Clip]:
    screened = succeeded(latest_outcomes(session.folder, "screen", session.record.current["screen"]))
    absent = session.inputs.dataset.absent_clip_ids
    return [clip for clip in session.plan if clip.clip_id in screened and clip.clip_id not in absent]
