"""Backgrounds and objects are proven by swapping them, and one cause gives one finding."""

import re

import numpy as np
import pytest
import torch

import wherewhen_audit as wa
from tests.python.cued_clips import CUES, footage, with_logo
from tests.segments.filmed import Model, audited, filmed, items, proven, redness, stripes
from wherewhen_audit.cues.kinds.colour import Colour
from wherewhen_audit.cues.kinds.held_object import HeldObject
from wherewhen_audit.cues.kinds.scene import Scene
from wherewhen_audit.cues.shot import Parts, Shot
from wherewhen_audit.models.videos import as_video


def shot(frames, actor, held, group=""):
    parts = Parts(torch.from_numpy(actor), torch.from_numpy(held))
    return Shot("", group, as_video(frames), segmenter=lambda _: parts)


def swapped(kind, receiver, donor):
    return kind("", torch.empty(0), torch.empty(0)).with_footage_of(shot(*donor)).added_to(shot(*receiver)).edited


@pytest.fixture(scope="module")
def on_stripes(tmp_path_factory):
    data = items(striped="dive")
    data[3]["mask"] = data[3]["object_mask"] = torch.zeros(8, 48, 48)
    return audited(Model("dive", stripes), data, tmp_path_factory.mktemp("run"))


def test_a_swap_leaves_nothing_of_the_old_room_or_of_the_old_actor():
    (frames, actor, held), donor = filmed(0), filmed(1)
    frames[~(actor | held)] = (255, 0, 255)
    edited = swapped(Scene, (frames, actor, held), donor)
    near = torch.nn.functional.max_pool2d(torch.from_numpy(actor | held).float(), 5, 1, 2) > 0
    assert (edited.amax(0) - edited.amin(0))[~near].max() < 0.12  # the donor's room is grey
    assert (edited[1] - edited[0])[actor].median() > 0.7


def test_another_object_goes_where_the_old_one_went_and_the_rest_stays():
    receiver = filmed(2)
    edited = swapped(HeldObject, receiver, filmed(0, thing=(230, 20, 20)))
    assert ((edited[0] - edited[2])[receiver[2]].median() > 0.5, (edited[2] - edited[0]).max() < 0.3) == (True, True)
    torch.testing.assert_close(edited[..., :10, :], as_video(receiver[0])[..., :10, :])


@pytest.mark.parametrize("is_everywhere", [True, False])
def test_a_tone_curve_shows_on_the_actor_although_it_spares_the_highlights(is_everywhere):
    def clip(index, powers):
        frames, actor, held = filmed(index)
        frames[actor | held] = 120 + index
        frames[actor & (np.arange(48) % 4 == 0)] = 255
        curved = (255 * (frames / 255) ** np.array(powers)).astype(np.uint8)
        return shot(np.where((actor | held)[..., None] & (not is_everywhere), frames, curved), actor, held, str(index))

    own, others = ([clip(index, powers) for index in range(8)] for powers in ((0.6, 1, 1.6), (1, 1, 1)))
    assert Colour.propose(own, others).shows_on_actor(own, others) == is_everywhere


@pytest.mark.slow
def test_a_background_is_proven_both_ways_under_a_moving_camera(on_stripes):
    assert proven(on_stripes) == [("dive", "scene")]
    [row] = on_stripes.rows("from shortcuts where proven")
    assert (row["recall_lost"] > 0.9, row["others_captured"] > 0.9, row["recall_under_control"] > 0.9) == (True,) * 3
    assert row["sentence"].startswith("dive rests on its background. On other classes' backgrounds, recall falls from")
    trials = on_stripes.sql("from cue_trials where cue_id = ?", [row["cue_id"]])
    own, others = trials[~trials.is_added], trials[trials.is_added]
    answers = [own.intact_answer, own.edited_answer, own.control_answer]
    answers += [others.edited_answer, others.intact_answer, others.control_answer]
    expected = [(str((one == "dive").sum()), str(len(one))) for one in answers]
    assert re.findall(r"(\d+) of (\d+)", row["sentence"]) == expected


@pytest.mark.slow
def test_a_control_comes_from_another_recording_of_the_clips_own_class(on_stripes):
    trials = on_stripes.sql("from cue_trials where cue_id = 'action:dive:scene'")
    clip, donor, control = (trials[name].astype(int) for name in ("clip_id", "donor_clip_id", "control_donor_clip_id"))
    assert ((control % 3 == clip % 3) & (control // 3 != clip // 3) & (donor // 3 != clip // 3)).all()
    assert ((donor % 3 == 0) == trials.is_added).all()
    assert (trials.draw.max() > 0, trials.duplicated(["clip_id", "donor_clip_id"]).any()) == (True, False)


@pytest.mark.slow
def test_a_clip_with_no_actor_is_left_out_and_counted(on_stripes):
    counts = on_stripes.sql("select segmented_clips, parted_clips from cue_coverage").to_numpy().tolist()
    assert (counts, on_stripes.segments("3")) == ([[12, 11], [12, 12], [12, 12]], None)
    assert not on_stripes.rows("from cue_trials where '3' in (clip_id, donor_clip_id) and donor_clip_id is not null")
    assert on_stripes.rows("select clips from shortcuts where proven") == [{"clips": 11}]
    np.testing.assert_array_equal(on_stripes.segments("4").actor, filmed(4)[1])


@pytest.mark.slow
@pytest.mark.parametrize("marked", [1, 2])
def test_a_logo_is_not_also_a_background_and_no_other_class_is_blamed(tmp_path, marked):
    """The first class is whatever has no logo. The last has one, or else moves the other way."""

    class Logos(Model):
        def forward(self, video):
            at_top, below = ((CUES["overlay"][1](view) > 30).float() for view in (video, video.flip(-2)))
            left = video[..., 16:32, :20].mean((1, 3, 4))
            last = below if marked == 2 else 0.8 * (left[:, 0] > left[:, -1])
            return {"action": 10 * torch.stack([0 * at_top + 0.5, at_top, last], 1)}

    def item(number):
        frames = footage(number)[:: -1 if number % 3 == 2 and marked == 1 else 1].copy()
        mask = torch.from_numpy((frames == 30).all(-1))
        if 0 < number % 3 <= marked:
            with_logo(frames[:, :: -1 if number % 3 == 2 else 1], None)
        return {"video": as_video(frames), "label": {"action": number % 3}, "group": f"g{number // 3}", "mask": mask}

    run = audited(Logos(), list(map(item, range(36))), tmp_path)
    assert sorted(proven(run)) == [("peel", "overlay"), ("sit", "overlay")][:marked]


@pytest.mark.slow
def test_a_background_waits_until_the_weaker_logo_on_it_is_repaired(tmp_path):
    def stripes_or_logo(video):
        is_actor_high = (video[:, 1] - video[:, 0] > 0.6)[:, :, :22].any((1, 2, 3))
        return stripes(video).maximum((CUES["overlay"][1](video) > 30) * is_actor_high)

    data = items(striped="peel", count=60)
    for index in range(1, 60, 3):
        data[index]["video"] = as_video(with_logo(filmed(index, is_striped=True)[0], None))
    run = audited(Model("peel", stripes_or_logo), data, tmp_path)
    [mark] = run.rows("from shortcuts where proven and class_name = 'peel'")
    assert (mark["kind"], mark["recall_lost"], mark["others_captured"] < 0.5) == ("overlay", 0, True)
    [row] = run.rows("from cue_outcomes where class_name = 'peel' and kind = 'scene'")
    assert (row["outcome"], "may be the cause" in row["why"]) == ("undecided", True)
    excusing = wa.open_run(tmp_path, excuse=["peel:overlay"])
    assert [kind for name, kind in proven(excusing) if name == "peel"] == ["scene"]


@pytest.mark.slow
def test_mended_masks_are_tested_and_stripes_behind_the_actor_are_no_contrast(tmp_path):
    data, model = items(striped="peel"), Model("peel", stripes)
    broken = [item | {"mask": torch.ones(8, 5, 5)} if number % 3 == 1 else item for number, item in enumerate(data)]
    assert ("peel", "scene") not in proven(audited(model, broken, tmp_path, cue_clips=24))
    assert proven(audited(model, data, tmp_path, retry_failed=True)) == [("peel", "scene")]


@pytest.mark.slow
@pytest.mark.parametrize(("cue", "expected"), [(redness, [("peel", "object")]), (None, [])])
def test_a_verb_that_meets_one_object_rests_on_it_only_if_editing_says_so(tmp_path, cue, expected):
    run = audited(Model("peel", cue, "verb"), items(red="peel", head="verb"), tmp_path)
    assert proven(run) == expected
    outcomes = run.sql("from cue_outcomes where class_name = 'peel'").set_index("kind").outcome
    assert outcomes["object"] in (["proven"] if cue else ["ruled_out", "undecided"])
    assert run.rows("select clips from shortcuts where cue_id = 'verb:peel:object'") == [{"clips": 12}]
