"""The overlays and colour casts that a class's pixels suggest. With no model, nothing about them is proven."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from wherewhen_audit.pipeline.steps.cue_sample import OTHER_CLIPS, OWN_CLIPS, class_samples, labels_of
from wherewhen_audit.pipeline.steps.cues import screened_clips
from wherewhen_audit.pipeline.steps.rows import jpeg
from wherewhen_audit.pipeline.steps.stage import Batch, Item, Settings, Setup, Stage
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row, floats, stage_table, structs

if TYPE_CHECKING:
    from wherewhen_audit.models.speedups.tuning import TunedModel
    from wherewhen_audit.pipeline.session import Session

_SUSPECT = [("kind", pa.string()), ("description", pa.string()), *floats("share_of_class", "share_of_others")]
_LEAST_EXCESS = 0.4  # of the class's clips that show it, over the others'


class Suspects(Stage):
    table = stage_table(
        "suspects",
        ("head", pa.string()),
        ("class_name", pa.string()),
        ("suspects", structs(*_SUSPECT, ("example_jpeg", pa.binary()))),
    )
    title = "Looking for overlays and casts"
    unit = "classes"
    is_of_scans = True
    takes_one_item = True

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        sample = {"clips": [OWN_CLIPS, OTHER_CLIPS], "screened": record.screened_sha256[:16]}
        return sample | {"least_excess": _LEAST_EXCESS} | super().settings(config, record)

    def choose(self, session: Session, setups: Sequence[Setup]) -> list[Item]:
        """Clips of one recording share their detail, so the sample goes by the inferred groups."""
        relatives = session.folder.read_survey("relatives", session.record.current["relatives"])
        groups = dict(zip(relatives["clip_id"].to_pylist(), relatives["inferred_group"].to_pylist(), strict=True))
        clips = [replace(clip, source_group=groups[clip.clip_id]) for clip in screened_clips(session)]
        names = {head: sorted(by_class) for head, by_class in labels_of(clips).items()}
        return list(class_samples(clips, names, names))

    def compute(self, model: TunedModel, batch: Batch, settings: Settings) -> list[Row]:
        from wherewhen_audit.method.cues.colour import propose_colour
        from wherewhen_audit.method.cues.folds import Folds
        from wherewhen_audit.method.cues.overlay import propose_overlay
        from wherewhen_audit.method.cues.shot import Shot

        [item] = batch.items
        about, videos = item.earlier_row or {}, [batch.video[0], *batch.companions[0]]
        clips = (item.clip, *item.companions)
        shots = [Shot(clip.clip_id, clip.source_group, video.cpu()) for clip, video in zip(clips, videos, strict=True)]
        own, others = shots[: about["own_clips"]], shots[about["own_clips"] :]
        suspects = []
        for propose in (propose_overlay, propose_colour):
            cues = Folds(own, others).proposed(propose)
            ours, theirs = ([(cues[s], s) for s in side if s in cues] for side in (own, others))
            carriers = [(cue, shot) for cue, shot in ours if cue.is_in(shot)]
            if not carriers or not theirs:
                continue
            shares = len(carriers) / len(ours), sum(cue.is_in(shot) for cue, shot in theirs) / len(theirs)
            if shares[0] - shares[1] >= _LEAST_EXCESS:
                cue, shot = carriers[0]
                values = (cue.kind, cue.description, *shares)
                row = dict(zip((name for name, _ in _SUSPECT), values, strict=True))
                suspects.append(row | {"example_jpeg": jpeg(shot.video)})
        return [{"head": about["head"], "class_name": about["class_name"], "suspects": suspects}]
