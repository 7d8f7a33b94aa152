"""The survey of how well each class is told without watching its clips."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from wherewhen_audit.pipeline.scan.steps.embed import stored_looks
from wherewhen_audit.pipeline.steps.cue_sample import labels_of
from wherewhen_audit.pipeline.steps.step import RunState, Settings, Survey
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row


class Bias(Survey):
    name = "bias"
    title = "Fitting probes"
    needs = ("relatives",)
    schema = pa.schema(
        [(name, pa.string()) for name in ("head", "class_name", "signal")]
        + [(name, pa.float64()) for name in ("skill", "skill_low", "skill_high")]
        + [(name, pa.int32()) for name in ("clips", "source_groups")]
        + [("file_property", pa.string())]
    )
    revision = 2

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        return {"relatives": record.current["relatives"]} | super().settings(config, record)

    def compute(self, run: RunState) -> list[Row]:
        from scipy import sparse

        from wherewhen_audit.method.scanning.linear_probes import property_features, skills, telling_properties
        from wherewhen_audit.method.scanning.looks import MIDDLE_FRAME, SCENE

        clips = sorted(run.screened_clips(), key=lambda clip: clip.clip_id)
        groups = np.array(
            run.folder.read_survey("relatives", run.record.current["relatives"])["inferred_group"].to_pylist()
        )
        looks, stored = stored_looks(run, [clip.clip_id for clip in clips])
        signals = {"one_frame": looks.embeddings[:, MIDDLE_FRAME].numpy(), "scene": looks.embeddings[:, SCENE].numpy()}
        if all(properties := [one or {} for one in stored]):
            signals["file_properties"] = property_features(properties)
        rows = []
        for head, by_class in labels_of(clips).items():
            labelled = [place for place, clip in enumerate(clips) if head in clip.labels]
            row_of = {clips[place].clip_id: row for row, place in enumerate(labelled)}
            cells = [(row_of[clip.clip_id], column) for column, own in enumerate(by_class.values()) for clip in own]
            members = sparse.csc_array(
                (np.ones(len(cells), np.float32), np.array(cells).T), (len(labelled), len(by_class))
            )
            group_numbers = np.unique(groups[labelled], return_inverse=True)[1]
            for signal, features in signals.items():
                found = skills(features[labelled], members, group_numbers)
                telling: list[str | None] = [None] * len(by_class)
                if signal == "file_properties":
                    telling = telling_properties([properties[place] for place in labelled], members, group_numbers)
                for (name, own), skill, words in zip(by_class.items(), found, telling, strict=True):
                    row = {"head": head, "class_name": name, "signal": signal, "clips": len(own)} | skill._asdict()
                    rows.append(row | {"file_property": words if (skill.skill_low or 0) > 0 else None})
        return rows
