"""Whose part a clip is given in a swap."""

from collections import Counter

import pytest

from wherewhen_audit.cues.donors import Donors
from wherewhen_audit.datasets.clips import Clip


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
