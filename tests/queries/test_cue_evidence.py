"""The statistics of cue tests and their stopping rule, on answers alone."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats

from testbed.simulated_cues import SimulatedCue, judged, played, simulated_cue
from wherewhen_audit.cues.evidence import Called, Changes, Direction, p_value
from wherewhen_audit.cues.kinds.actor import Actor
from wherewhen_audit.cues.kinds.overlay import Overlay
from wherewhen_audit.cues.kinds.scene import Scene
from wherewhen_audit.cues.rounds import Answer, StoppingRule, Trial


def apart(gained, lost, clips):
    return Changes([1] * gained + [-1] * lost + [0] * (clips - gained - lost), [str(n) for n in range(clips)])


def rule(most_clips=96, least_effect=0.2, classes=4, kind=Overlay):
    return partial(StoppingRule(most_clips, least_effect, classes).trials_due, kind.kind)


def scripted(changes, groups=200, clips=200):
    """`changes` says of a trial and its turn whether the answer changes, or None if the clip is left out."""
    sample = {is_added: [f"{is_added} {turn}" for turn in range(clips)] for is_added in (True, False)}
    answers = {}
    for is_added, clip_ids in sample.items():
        for turn, clip_id in enumerate(clip_ids):
            for trial in (Trial(clip_id, is_added), Trial(clip_id, is_added, True)):
                change = changes(trial, turn)
                answers[trial] = (
                    None if change is None else Answer(str(turn % groups), not is_added, change == is_added)
                )
    return SimulatedCue({}, sample, answers)


def sizes(trials):
    """Of the edits and controls of other clips, and then of the class's own."""
    counts = Counter(trial[1:3] for trial in trials)
    return [counts[is_added, is_control] for is_added in (True, False) for is_control in (False, True)]


@pytest.mark.parametrize(("gained", "lost", "clips"), [(0, 0, 20), (9, 2, 40), (1, 6, 25), (30, 0, 30)])
def test_the_interval_ends_where_the_score_test_rejects(gained, lost, clips):
    def z(share):
        def unlikelihood(contrary):
            chances = [share + contrary, contrary, 1 - share - 2 * contrary]
            return -stats.multinomial.logpmf([gained, lost, clips - gained - lost], clips, chances)

        bounds = max(0, -share), (1 - share) / 2
        contrary = optimize.minimize_scalar(unlikelihood, bounds=bounds, options={"xatol": 1e-9}).x
        return ((gained - lost) / clips - share) / np.sqrt((2 * contrary + share * (1 - share)) / clips)

    low, high = apart(gained, lost, clips).interval
    assert z(low) >= 1.9599 > z(low + 0.001)
    assert high == 1 if gained == clips else z(high) <= -1.9599 < z(high - 0.001)


def test_the_p_value_is_mcnemars():
    clips = [Called(str(n), str(n), False, n < 9, 9 <= n < 11) for n in range(40)]
    assert p_value([Direction(True, clips)]) == pytest.approx(stats.chi2.sf((9 - 2) ** 2 / (9 + 2), 1) / 2)


def test_clips_that_change_together_count_as_fewer():
    groups = [str(n // 4) for n in range(40)]
    together, scattered = Changes([1] * 20 + [0] * 20, groups), Changes([1, 0] * 20, groups)
    assert 10 < together.independent_clips < 15 < 25 < scattered.independent_clips < 40


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (lambda trial, turn: False, [24, 0, 24, 0]),
        (lambda trial, turn: not trial.is_control, [24, 24, 24, 24]),
        (lambda trial, turn: True, [24, 24, 24, 24]),  # the control does as much, so more clips would settle nothing
        (lambda trial, turn: trial.is_added and turn == 3, [48, 0, 24, 0]),
        (lambda trial, turn: trial.is_added and turn % 6 == 5 and not trial.is_control, [96, 96, 24, 24]),
        (lambda trial, turn: None if turn % 2 else False, [48, 0, 48, 0]),
    ],
)
def test_a_sample_grows_only_in_a_direction_that_is_open(changes, expected):
    assert sizes(played(scripted(changes), rule())) == expected


def test_the_budget_and_the_bound_are_the_users():
    borderline = scripted(lambda trial, turn: trial.is_added and turn % 6 == 5 and not trial.is_control)
    assert sizes(played(borderline, rule(most_clips=30)))[0] == 30
    assert sizes(played(scripted(lambda *_: False), rule(least_effect=0.1))) == [96, 0, 96, 0]


def test_a_smaller_budget_still_gives_every_stored_edit_its_control():
    cue = scripted(lambda trial, turn: turn % 4 == 0 and not trial.is_control)
    stored = played(cue, rule(most_clips=24)) | {one: cue.answers[one] for one in cue.answers if not one.is_control}
    assert sizes(set(rule(most_clips=24)(cue.sample, stored))) == [24, 200, 24, 200]


def test_a_removal_that_cannot_prove_is_not_pursued():
    cue = scripted(lambda trial, turn: not trial.is_added and not trial.is_control)
    assert sizes(played(cue, rule(kind=Actor))) == [24, 24, 24, 24]


def test_a_swap_is_counted_from_its_control_which_is_always_made():
    """The clips are missed with their own backgrounds and others, and known on their class's other ones."""
    clips = [Called(str(n), str(n), False, False, True) for n in range(20)]
    assert [Direction(False, clips, control_is_baseline=flag).net.share for flag in (False, True)] == [0, 1]
    assert sizes(played(scripted(lambda *_: False), rule(kind=Scene))) == [24, 24, 24, 24]


def test_however_often_a_clip_is_swapped_it_counts_as_one_at_most():
    unmoved = Direction(False, [Called(str(n % 8), str(n % 8), True, True, True) for n in range(48)])
    assert (unmoved.net.independent_clips, unmoved.interval[1] > 0.2) == (8, True)


@pytest.mark.parametrize("classes", [4, 400])
@pytest.mark.parametrize("directions", [{False}, {True}])
def test_a_cue_that_decides_ten_recordings_is_proven_among_many_that_are_ignored(classes, directions):
    rng = np.random.default_rng(0)
    deciding = scripted(lambda trial, turn: trial.is_added in directions and not trial.is_control, groups=10, clips=10)
    ignored = [simulated_cue(rng, {False: 0, True: 0}, 10, 1, 0, 0.03) for _ in range(3 * classes)]
    tests = judged([played(cue, rule(classes=classes)) for cue in (deciding, *ignored)])
    assert set(tests.cue_id[tests.passed]) == {0}


def test_one_recording_proves_nothing_and_a_wrecking_control_rules_nothing_out():
    lone = scripted(lambda trial, turn: turn % 4 == 0 and not trial.is_control, groups=4, clips=48)
    tests = judged([played(cue, rule()) for cue in (lone, scripted(lambda *_: True))])
    assert list(tests.sort_values("cue_id").effect) == [0.25, 0.25, 0, 0]
    assert not (tests.passed | tests.is_shown | tests.is_ruled_out).any()


def test_under_the_stopping_rule_a_costly_cue_is_seldom_ruled_out_and_a_harmless_one_mostly():
    rng = np.random.default_rng(0)
    cues = [simulated_cue(rng, {False: 0.3 * (n % 2), True: 0}, 10, 4, 0.25, 0.01) for n in range(400)]
    tests = (
        judged([played(cue, rule()) for cue in cues]).groupby("cue_id").agg({"is_ruled_out": "all", "passed": "any"})
    )
    assert tests.is_ruled_out[1::2].mean() <= 0.02
    assert tests.is_ruled_out[::2].mean() >= 0.8
    assert tests.passed[::2].sum() <= 0.05 * tests.passed.sum() > 0
