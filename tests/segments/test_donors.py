"""A swap that tests several classes is one picture, and is scored once."""

from collections import Counter

import pytest

from tests.segments.filmed import Model, audited, items, stripes
from wherewhen_audit.cues.donors import Donors
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.steps import trial


def donors_of(labels):
    clips = [Clip(str(number), "", str(number // 2), {"action": label}) for number, label in enumerate(labels)]
    return clips, Donors(clips, lambda clip: list(clip.labels["action"]))


@pytest.mark.parametrize("labels", [["a", "b", "c"] * 20, ["a", "ab", "b", "bc", "", "c"] * 10])
def test_a_donor_is_of_another_recording_and_on_the_right_side_of_the_class(labels):
    clips, donors = donors_of(labels)
    for clip, name, draw in ((clip, name, draw) for clip in clips for name in "abc" for draw in range(6)):
        edit, control = donors.of_edit(clip, name, draw), donors.of_control(clip, name, draw)
        assert clip.source_group not in (edit.source_group, control.source_group)
        is_own = name in clip.labels["action"]
        assert (name in edit.labels["action"], name in control.labels["action"]) == (not is_own, is_own)


def test_other_classes_give_their_share_of_the_donors_and_none_comes_twice_in_six_draws():
    clips, donors = donors_of(["a"] * 200 + ["b"] * 150 + ["c"] * 50)
    drawn = [[donors.of_edit(clip, "a", draw) for draw in range(6)] for clip in clips[:200]]
    assert Counter(one.labels["action"] for own in drawn for one in own)["b"] / 1200 == pytest.approx(0.75, abs=0.05)
    assert {len({one.clip_id for one in own}) for own in drawn} == {6}


@pytest.mark.slow
def test_a_repeated_swap_costs_no_pass_and_has_the_answer_that_it_would_get(tmp_path, monkeypatch):
    def made(out):
        passes.append(0)
        run = audited(Model("dive", stripes), items(striped="dive"), tmp_path / out)
        columns = "item_id, donor_clip_id, edited.class_index, round(edited.lead, 2)"
        return run.rows(f"select {columns} from latest_trial order by all")

    def counted(self, batch, settings):
        passes[-1] += len(batch.fed.keys)
        return compute(self, batch, settings)

    passes, compute = [], trial.Trials.compute
    monkeypatch.setattr(trial.Trials, "compute", counted)
    shared = made("shared")
    monkeypatch.setattr(trial, "_with_twins", lambda items, *_: items)
    assert shared == made("alone")
    assert passes[0] < 0.8 * passes[1]
