"""Explaining: a mask pair, with its curves, for a balanced sample of the screened clips."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial

import pyarrow as pa

from wherewhen_audit.pipeline.inputs.plan import clips_to_explain, masks_expected
from wherewhen_audit.pipeline.steps.rows import clip_rows, head_rows, non_finite
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Item, RunState, Settings
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.mask_codec import LEVELS, encode_masks
from wherewhen_audit.schemas.model_card import leading_head
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import FLOATS, Row, floats, step_table, structs
from wherewhen_audit.storage.ledger import latest_outcomes, predicted_classes
from wherewhen_audit.storage.migrations.zlib_masks import ZLIB_MASK

_TABLE = step_table(
    "explain",
    ("method", pa.string()),
    (
        "targets",  # by head: the class that the masks explain, and its probability under each edit
        structs(
            ("head", pa.string()),
            ("class_index", pa.int32()),
            ("masked_class_index", pa.int32()),
            *floats("intact_probability", "masked_probability"),
            *floats("without_appearance_probability", "only_appearance_probability"),
            *floats("without_motion_probability", "only_motion_probability"),
        ),
    ),
    ("prediction_kept", pa.bool_()),
    ("informative", pa.bool_()),  # neither an empty nor a random mask does as well
    ("baseline", pa.string()),  # blur or grey: what the mask was found and checked against
    *floats("stability"),
    ("kept_frames", pa.int32()),
    ("frames_to_keep_prediction", pa.int32()),
    *floats("appearance_area", "visible_area", "area_to_keep_prediction", "regions_per_kept_frame"),
    # Of `Ma` on kept frames: overlap between frames, mass on moving pixels, and its centre as a share of the frame.
    *floats("staticness", "share_on_moving_pixels", "centre_x", "centre_y"),
    *floats("moving_pixel_area"),  # the share of the frame that moves: chance level for share_on_moving_pixels
    *floats("kept_position"),  # mean position of the kept frames: 0 is the first frame, 1 the last
    *floats("appearance_deletion_auc", "appearance_insertion_auc", "motion_deletion_auc", "motion_insertion_auc"),
    ("appearance_curve_areas", FLOATS),  # the share of pixels at each point of the appearance curves
    ("appearance_deletion_curve", FLOATS),
    ("appearance_insertion_curve", FLOATS),
    ("motion_deletion_curve", FLOATS),  # from all frames down to one
    ("motion_insertion_curve", FLOATS),  # from one frame up to all
    ("curve_seed", pa.int64()),
    ("motion_mask", FLOATS),
    ("keep", pa.list_(pa.bool_())),
    ("grid_height", pa.int32()),
    ("grid_width", pa.int32()),
    ("upsampling", pa.string()),
    LEVELS,
    ZLIB_MASK,
    large_columns=(LEVELS[0],),
    opaque_columns=(ZLIB_MASK[0],),
)
_MEASURES = ("revision", "blur_sigma_share", "grid_cells", "curve_areas", "fidelity_area", "fidelity_frame_share")


class Explain(BatchStep[None]):
    name = "explain"
    title = "Explaining"
    uses = "classifier"
    needs_gradients = True
    table = _TABLE

    def prepare(self, run: RunState) -> None:
        if run.config.wants_masks:  # an estimate, until the screening is done
            head, absent = leading_head(run.record.model.class_names), run.inputs.dataset.absent_clip_ids
            present = (clip for clip in run.plan if clip.clip_id not in absent)
            per_class, chosen = run.config.masks_per_class, run.inputs.mask_clip_ids
            run.record.masks_planned = masks_expected(present, head, per_class, chosen)

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        if not config.wants_masks and (earlier := record.current_settings(self.name)):
            return earlier  # a command that makes no masks leaves the earlier ones in view
        return self.settings_in(record, config.preset, config.seed)

    def settings_in(self, record: RunRecord, method: str, seed: int) -> Settings:
        """A run goes on with the search that it began with, so that a retuned method costs it no mask."""
        begun = (
            one for one in record.all_settings().values() if (one.get("method"), one.get("seed")) == (method, seed)
        )
        today = self.method_settings(method, seed)
        return next(begun, today) | {name: today[name] for name in _MEASURES}

    def method_settings(self, method: str, seed: int) -> Settings:
        from wherewhen_audit.method import curves, measure, perturb
        from wherewhen_audit.method.masks import informative, problem, registry

        registry.require_method(method)
        return {
            "method": method,
            "seed": seed,
            "blur_sigma_share": perturb.BLUR_SIGMA_SHARE,
            **asdict(registry.METHODS[method][1]),
            "baselines": ["blur", "grey"] if method == "fast" else ["blur"],
            "speckle_areas": list(informative.SPECKLE_AREAS),
            "grid_cells": problem.GRID_CELLS,
            "curve_areas": list(curves.APPEARANCE_AREAS),
            "fidelity_area": measure.FIDELITY_AREA,
            "fidelity_frame_share": measure.FIDELITY_FRAME_SHARE,
            "revision": self.revision,
        }

    def rounds(self, run: RunState) -> Iterable[list[Item[None]]]:
        return [self.items(run, [run.record.current[self.name]])] if run.config.wants_masks else []

    def items(self, run: RunState, settings_hashes: Iterable[str]) -> list[Item[None]]:
        """Those that are to have a row under each of these settings."""
        config, record = run.config, run.record
        head = leading_head(record.model.class_names)
        predicted = predicted_classes(run.folder, record, head)
        begun = {clip_id for key in settings_hashes for clip_id in latest_outcomes(run.folder, self.name, key)}
        absent = run.inputs.dataset.absent_clip_ids - begun
        present = [clip for clip in run.plan if clip.clip_id not in absent]
        per_class, is_multi_label = config.masks_per_class, head in record.model.multi_label_heads
        if named := run.inputs.mask_clip_ids:
            present, per_class = [clip for clip in present if clip.clip_id in named], "all"
        chosen = clips_to_explain(
            present, head, predicted, config.seed, per_class, begun, is_multi_label=is_multi_label
        )
        run.keep_frames({clip.clip_id for clip in chosen})  # they are segmented next
        record.masks_planned = len(begun.union(clip.clip_id for clip in chosen))
        return [Item(clip, None) for clip in chosen]

    def compute(self, batch: Batch[None], settings: Settings) -> list[Row]:
        import torch

        from wherewhen_audit.method.masks.informative import checked_masks
        from wherewhen_audit.method.masks.problem import Problem
        from wherewhen_audit.method.masks.registry import find_masks
        from wherewhen_audit.method.measure import measure

        problem = Problem(batch.model, batch.video, settings["seed"])
        find, checks = partial(find_masks, method=settings["method"], stored=settings), {}
        if baselines := settings["baselines"]:
            areas = settings.get("speckle_areas", ())  # all the masks of a run have the same check
            checked = checked_masks(problem, find, tries_grey="grey" in baselines, speckle_areas=areas)
            masks, checks = checked.masks, {"informative": checked.is_informative, "is_grey": checked.is_against_grey}
        else:
            masks = find(problem)
        checks |= {} if masks.stability is None else {"stability": masks.stability}
        measured = measure(problem, masks)
        values = [masks.motion, *measured.columns.values()]
        finite = torch.cat([value.reshape(problem.clips, -1).isfinite() for value in values], 1).all(1).tolist()
        levels, motion, keep = (part.cpu().numpy() for part in (masks.levels, masks.motion, masks.keep))
        common = {"method": settings["method"], "curve_seed": settings["seed"]}
        return [
            common
            | columns
            | {"targets": heads, "baseline": "grey" if columns.get("is_grey") else "blur"}
            | encode_masks(levels[clip], motion[clip], keep[clip])
            if finite[clip]
            else non_finite("output or gradient")
            for clip, (columns, heads) in enumerate(
                zip(clip_rows(measured.columns | checks), head_rows(measured.by_head), strict=True)
            )
        ]
