"""What a model really rests on, by edits that owe nothing to the product's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from benchmarks.helpers.cued_models import answers
from benchmarks.helpers.cued_worlds import CuedWorld
from benchmarks.helpers.independent_edits import Edit, independent_edits
from benchmarks.helpers.true_swaps import painted_out, put_on, swap_pairs, true_effects
from testbed.drawn_cues import Draw
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.stored_cues import stored_cues

LEARNED_FROM = 0.15
_DRAWS = 3  # of a random edit that comes near that


def truths(world: CuedWorld, model: torch.nn.Module, test: pd.DataFrame, said: np.ndarray) -> Iterator[dict]:
    """Of the planted cues: from the same clips, drawn again without each cue and with it."""
    for name, planted in world.planted.items():
        index, is_own = world.classes.index(name), (test.label == name).to_numpy()
        without = answers(model, world.clips(test[is_own], without=name))
        with_cue = answers(model, world.clips(test[~is_own], onto_all=name))
        yield {
            "class_name": name,
            "kind": planted.cue.kind,
            "name": planted.cue.name,
            "design": f"{planted.cue.design}, in {planted.share:.0%} of clips",
            "true_loss": (said[is_own] == index).mean() - (without == index).mean(),
            "true_capture": (with_cue == index).mean() - (said[~is_own] == index).mean(),
        }


def scene_effects(world: CuedWorld, model: torch.nn.Module, test: pd.DataFrame) -> pd.Series:
    """By class: of the footage's own backgrounds. A drawn cue stays with its clip, so it is no part of them."""
    backgrounds = {row.Index: painted_out(row.frames, row.masks) for row in test.itertuples()}

    def said(pairs: pd.DataFrame) -> np.ndarray:
        found = []
        for _, some in pairs.groupby(np.arange(len(pairs)) // 64):
            rows = test.loc[some.person]
            frames = list(map(put_on, map(backgrounds.get, some.background), rows.frames, rows.masks))
            found += answers(model, world.clips(rows.assign(frames=frames))).tolist()
        return np.array(world.classes)[found]

    return true_effects(swap_pairs(test.assign(path=test.index)), said).set_index("class_name").truth


def effects_by_other_edits(
    run: StoredRun, model: torch.nn.Module, video: torch.Tensor, labels: np.ndarray, cue_ids: list[str] | None = None
) -> dict[str, float]:
    """By `cue_id`, for those, or else each cue that the run has tested but the swaps: the larger of its two effects."""
    clips = (video * 255).round().byte().permute(0, 2, 3, 4, 1).contiguous().numpy()
    said, names = answers(model, video), run.record.model.class_names["action"]
    tested = [row["cue_id"] for row in run.rows("from shortcuts where kind not in ('actor', 'object', 'scene')")]

    def effect(edit: Edit, class_name: str) -> float:
        index, is_edited, rng = (
            names.index(class_name),
            (labels == class_name) != edit.is_added,
            np.random.default_rng(0),
        )

        def gain(draw: Draw) -> float:
            edited = answers(model, as_video(np.stack([draw(frames, rng) for frames in clips[is_edited]])))
            return ((edited == index).mean() - (said[is_edited] == index).mean()) * (1 if edit.is_added else -1)

        if (first := gain(edit.draw)) < LEARNED_FROM / 3:
            return first
        draws = _DRAWS if edit.is_random else 1
        gross = np.mean([first, *(gain(edit.draw) for _ in range(draws - 1))])
        return gross - max(0, np.mean([gain(edit.control) for _ in range(draws)]) if edit.control else 0)

    return {
        one.cue_id: max(
            effect(edit, one.class_name)
            for edit in independent_edits(one.cue, clips[labels == one.class_name], clips[labels != one.class_name])
            if edit.is_added or one.in_data
        )
        for one in stored_cues(run, tested if cue_ids is None else cue_ids)[0]
    }
