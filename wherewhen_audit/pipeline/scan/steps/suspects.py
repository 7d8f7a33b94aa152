"""The overlays and colour casts that a class's pixels suggest. With no model, nothing about them is proven."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from wherewhen_audit.pipeline.steps.cue_sample import OTHER_CLIPS, OWN_CLIPS, Sample, class_samples, labels_of
from wherewhen_audit.pipeline.steps.rows import jpeg
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Item, RunState, Settings
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import ITEM_KEY, Row, floats, step_table, structs

_SUSPECT = [("kind", pa.string()), ("description", pa.string()), *floats("share_of_class", "share_of_others")]
_LEAST_EXCESS = 0.4  # of the class's clips that show it, over the others'


class Suspects(BatchStep[Sample]):
    name = "suspects"
    needs = ("relatives",)
    table = step_table(
        "suspects",
        *ITEM_KEY,
        ("head", pa.string()),
        ("class_name", pa.string()),
        ("suspects", structs(*_SUSPECT, ("example_jpeg", pa.binary()))),
    )
    title = "Looking for overlays and casts"
    unit = "classes"
    batch_size = 1
    revision = 4

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        sample = {"clips": [OWN_CLIPS, OTHER_CLIPS], "screened": record.screened_sha256[:16]}
        return sample | {"least_excess": _LEAST_EXCESS} | super().settings(config, record)

    def rounds(self, run: RunState) -> Iterable[list[Item[Sample]]]:
        """Clips of one recording share their detail, so the sample goes by the inferred groups."""
        relatives = run.folder.read_survey("relatives", run.record.current["relatives"])
        groups = dict(zip(relatives["clip_id"].to_pylist(), relatives["inferred_group"].to_pylist(), strict=True))
        clips = [replace(clip, source_group=groups[clip.clip_id]) for clip in run.screened_clips()]
        names = {head: sorted(by_class) for head, by_class in labels_of(clips).items()}
        return [[one.item(f"{one.head}:{one.class_name}", one) for one in class_samples(clips, names, names)]]

    def compute(self, batch: Batch[Sample], settings: Settings) -> list[Row]:
        from wherewhen_audit.cues.kinds.colour import Colour
        from wherewhen_audit.cues.kinds.overlay import Overlay
        from wherewhen_audit.cues.proposing import proposed

        sample = batch.items[0].task
        (own, others), suspects = sample.shots(batch, {}), []
        # No model's answers weed out the marks that clips share by chance, so only the likeliest is taken.
        for cues in (one for kind in (Overlay, Colour) for one in proposed(own, others, kind.propose_each, kind)[:1]):
            ours, theirs = ([(cues[s.clip_id], s) for s in side if s.clip_id in cues] for side in (own, others))
            carriers = [(cue, shot) for cue, shot in ours if cue.is_in(shot)]
            if not carriers or not theirs:
                continue
            shares = len(carriers) / len(ours), sum(cue.is_in(shot) for cue, shot in theirs) / len(theirs)
            if shares[0] - shares[1] >= _LEAST_EXCESS:
                cue, shot = carriers[0]
                values = (cue.kind.shown_as, cue.description, *shares)
                row = dict(zip((name for name, _ in _SUSPECT), values, strict=True))
                suspects.append(row | {"example_jpeg": jpeg(shot.video)})
        return [{"head": sample.head, "class_name": sample.class_name, "suspects": suspects}]
