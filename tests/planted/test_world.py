import numpy as np
import pandas as pd
import pytest

from testbed.cutoffs import best_cutoff
from testbed.planted_runs import audit_case
from testbed.planted_worlds import Case, draw_case, swap_cues, truth
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.render import object_pixels, render
from wherewhen_audit.demo.scenes import draw_scenes
from wherewhen_audit.demo.world import DEMO_WORLD, planted_kind

PLANTED = {verb.name: planted_kind(verb) for verb in DEMO_WORLD if planted_kind(verb)}
DEMO_CASE = Case(3, DEMO_WORLD, [""] * len(DEMO_WORLD), np.full(len(DEMO_WORLD), 0.4))


def test_a_clip_does_not_depend_on_the_clips_rendered_with_it():
    scenes = draw_scenes(DEMO_WORLD, 2, seed=0)
    assert np.array_equal(render(scenes)[17:19], render(scenes[17:19]))


def test_swapping_an_object_changes_nothing_else():
    scenes = draw_scenes(DEMO_WORLD, 4, seed=0)
    scenes = scenes[scenes.verb == list(PLANTED).index("peel")]
    changed = (render(scenes) != render(swap_cues(DEMO_WORLD, scenes))).any(-1)
    assert changed.any((2, 3)).all()
    assert not (changed & ~object_pixels(scenes)).any()


def test_the_benchmark_has_every_cue_at_every_strength():
    cases = [draw_case(seed) for seed in range(100, 124)]
    planted = {
        (verb.cue.kind, strength)
        for case in cases
        for verb, strength in zip(case.world, case.strengths, strict=True)
        if strength
    }
    assert len(planted) == 5 * 3


def test_the_shipped_model_rests_on_the_planted_cues_and_no_others(tmp_path):
    table = truth(DEMO_CASE, demo_model(), tmp_path)
    assert set(table.class_name[table.true_shortcut]) == set(PLANTED)


@pytest.mark.slow
def test_an_object_is_proven_without_any_noun_labels(tmp_path):
    run = audit_case(DEMO_CASE, demo_model(), tmp_path, masks_per_class=0, one_head=True)
    found = run.sql("from shortcuts where proven")
    assert sorted(zip(found.class_name, found.kind, strict=True)) == sorted(PLANTED.items())


@pytest.mark.parametrize(("scores", "expected"), [([0.9, 0.6, 0.5, 0.1], 0.6), ([0.9, 0.1, 0.5, 0.3], 0.9)])
def test_a_baseline_gets_its_best_cutoff(scores, expected):
    assert best_cutoff(pd.Series(scores), pd.Series([True, True, False, False])) == expected
