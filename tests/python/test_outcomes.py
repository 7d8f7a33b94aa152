"""What an audit says is proven, ruled out and undecided, and the gates on that."""

import re

import pytest
import torch

import wherewhen_audit as wa
from tests.python.cued_clips import CUES, NAMES, Reader, change, dataset, with_logo
from tests.released.helpers import command

READ_LOGO, CUED = CUES["overlay"][1], NAMES[1]
OPTIONS = {"class_names": NAMES, "output": "logits", "masks_per_class": 0}
KINDS = ["actor", "camera", "colour", "overlay", "quality", "scene", "timing"]


def reads_direction(video):
    left = video[..., 16:, :20].mean((1, 3, 4))
    return left[:, 0] - left[:, -1]


def reversed_with_logo(count, groups):
    clips = dataset(lambda frames, rng: with_logo(frames[::-1].copy(), rng), count)
    return [(video, label, f"{label} {number // 2 % groups}") for number, (video, label, _) in enumerate(clips)]


def outcomes(run, class_name=CUED):
    return {row["kind"]: row for row in run.rows("from cue_outcomes where class_name = ?", [class_name])}


def gate(run, *options, exit_code=0):
    return " ".join(command("report", run.folder.location, "--examples=0", *options, exit_code=exit_code).split())


@pytest.fixture(scope="module")
def resting(tmp_path_factory):
    """Four people act both classes. The logo is read through some noise, so that the counts differ."""
    clips = [(video, label, f"person {n // 2 % 4}") for n, (video, label, _) in enumerate(dataset(with_logo, 40))]
    model = Reader(lambda video: READ_LOGO(video) + 45 * (400 * video[:, 0, 0, 40:, :8].mean((1, 2))).sin(), clips)
    return wa.audit(model, clips, out=tmp_path_factory.mktemp("run"), **OPTIONS)


@pytest.fixture(scope="module")
def ignoring(tmp_path_factory):
    clips = reversed_with_logo(80, groups=10)
    return wa.audit(Reader(reads_direction, clips), clips, out=tmp_path_factory.mktemp("run"), **OPTIONS)


@pytest.fixture(scope="module")
def jumpy(tmp_path_factory):
    """Whatever changes in the background is called by the second name, so a shaking camera is."""

    def flickering(frames, _):
        frames[::2, 40:44, 4:8] = 255
        return frames

    clips = dataset(flickering)
    model = Reader(lambda video: change(video)[..., 38:, :].mean((1, 2, 3)), clips)
    return wa.audit(model, clips, out=tmp_path_factory.mktemp("run"), **OPTIONS)


def test_every_figure_of_every_sentence_is_in_the_trials(resting, jumpy):
    """In the order in which they are told, and with no other number beside them."""
    told = 0
    for run in (resting, jumpy):
        for row in run.rows("from shortcuts where proven"):
            trials = run.sql("from cue_trials where cue_id = ?", [row["cue_id"]])
            own, others = trials[~trials.is_added], trials[trials.is_added]
            sentence = row["sentence"].replace(row["description"], "")
            expected = [own[f"{one}_answer"] for one in ("intact", "edited", "control") if "ecall" in sentence]
            expected += [others[f"{one}_answer"] for one in ("edited", "intact", "control") if "Put onto" in sentence]
            called = [(answers == row["class_name"]) for answers in expected]
            figures = [figure for one in called for figure in (f"{100 * one.mean():.0f}", one.sum(), len(one))]
            assert re.findall(r"\d+", sentence) == list(map(str, figures))
            recalls = [row[name] for name in ("recall", "recall_without", "recall_under_control")]
            assert recalls == pytest.approx([one.mean() for one in called[:3]] if row["in_data"] else [None] * 3)
            if "recall falls" in sentence:
                assert own.source_group[called[0] & ~called[1]].nunique() >= 3
            told += len(called)
    assert told >= 9


@pytest.mark.slow
def test_a_logo_is_proven_among_four_people_and_fails_every_gate(resting):
    assert outcomes(resting)["overlay"]["outcome"] == "proven"
    for option in ("--fail-on-proven", "--fail-on-shortcuts", "--fail-unless-ruled-out"):
        assert "a logo or other mark" in gate(resting, option, exit_code=1)


def test_a_cue_that_no_clip_has_is_a_weakness(jumpy):
    [row] = jumpy.rows("from shortcuts where proven and kind = 'camera'")
    assert (row["in_data"], "weakness" in row["sentence"], "rests on" in row["sentence"]) == (False, True, False)


@pytest.mark.slow
def test_an_ignored_cue_is_ruled_out_with_its_bound_and_passes_the_strict_gate(ignoring):
    found = outcomes(ignoring)
    assert list(found) == list(outcomes(ignoring, NAMES[0])) == KINDS
    assert [found[kind]["outcome"] for kind in ("overlay", "timing", "actor")] == ["ruled_out", "not_seen", "allowed"]
    [logo] = ignoring.rows("from shortcuts where cue_id = ?", [found["overlay"]["cue_id"]])
    assert 0.1 < found["overlay"]["effect_high"] == max(logo["recall_lost_high"], logo["others_captured_high"]) < 0.2
    assert (found["overlay"]["clips"], found["overlay"]["source_groups"]) == (80, 20)
    assert "Every cue is ruled out" in gate(ignoring, "--fail-unless-ruled-out")


@pytest.mark.slow
def test_an_undecided_cue_says_what_would_decide_it_and_fails_only_the_strict_gate(ignoring):
    finer = "--threshold=min_cue_effect=0.1"
    logo = outcomes(wa.open_run(ignoring.folder.location, thresholds={"min_cue_effect": 0.1}))["overlay"]
    assert (logo["outcome"], logo["more_recordings"]) == ("undecided", 6)
    assert "About 6 more recordings would decide it." in logo["why"]
    assert "Some cues are undecided" in gate(ignoring, finer, "--fail-on-proven")
    assert "would decide it" in gate(ignoring, finer, "--fail-unless-ruled-out", exit_code=3)


@pytest.mark.slow
def test_no_gate_passes_cues_that_had_too_few_groups_to_be_proven(resting):
    message = gate(resting, "--fail-on-proven", "--threshold=min_confirm_groups=5", exit_code=3)
    assert "too few source groups to prove any effect" in message


@pytest.mark.slow
def test_a_kind_is_excused_with_a_reason_that_the_report_prints(resting, tmp_path):
    excuse, page = f"{CUED}:overlay=The <i>badge: it's a=b", tmp_path / "page.html"
    run = wa.open_run(resting.folder.location, excuse=[excuse])
    assert (outcomes(run)["overlay"]["outcome"], outcomes(run)["timing"]["outcome"]) == ("allowed", "not_seen")
    assert not run.rows("from shortcuts where proven and kind = 'overlay'") + run.rows("from excused_classes")
    gate(resting, "--excuse", excuse, "--excuse=*:scene", "--fail-on-proven", f"--out={page}")
    assert "Excused: The &lt;i&gt;badge: it&#39;s a=b" in page.read_text()


@pytest.mark.parametrize(
    ("excuse", "message"),
    [
        ("plain:water=why", "'water' is no kind. Choose from: actor, "),
        ("plane:scene", "'plane'.*Did you mean 'plain'"),
        ("scene", r"write '\*:scene'"),
    ],
)
def test_a_wrong_excuse_is_refused(resting, excuse, message):
    with pytest.raises(wa.AuditError, match=message):
        wa.open_run(resting.folder.location, excuse=[excuse])


@pytest.mark.parametrize(
    ("options", "why"),
    [({"skip_cues": True}, "without --skip-cues"), ({"limit": 6}, "3 scored clips from 3 recordings")],
)
@pytest.mark.slow
def test_what_was_not_tested_is_undecided(audit, options, why):
    clips = reversed_with_logo(24, groups=12)
    found = outcomes(audit(Reader(reads_direction, clips), clips, **OPTIONS | options))
    del found["actor"]
    assert [(row["outcome"], why in row["why"]) for row in found.values()] == [("undecided", True)] * 6


@pytest.mark.slow
def test_a_larger_budget_adds_only_the_trials_that_are_lacking(audit, ignoring):
    clips = reversed_with_logo(80, groups=10)
    logo = outcomes(audit(Reader(reads_direction, clips), clips, cue_clips=12, **OPTIONS))["overlay"]
    assert (logo["outcome"], logo["clips"], "--cue-clips 96" in logo["why"]) == ("undecided", 24, True)
    assert outcomes(audit(Reader(reads_direction, clips), clips, **OPTIONS))["overlay"]["clips"] == 24
    run = audit(Reader(reads_direction, clips), clips, cue_clips=96, **OPTIONS)
    assert run.rows("from cue_outcomes") == ignoring.rows("from cue_outcomes")
    assert run.folder.dataset("trial").count_rows() == ignoring.folder.dataset("trial").count_rows()


@pytest.mark.slow
def test_a_model_that_gives_only_its_answer_has_the_same_outcomes(audit, monkeypatch):
    clips = dataset(with_logo)
    scored = audit(Reader(READ_LOGO, clips), clips, out="scored", **OPTIONS)
    model = Reader(READ_LOGO, clips)
    model.register_forward_hook(lambda module, inputs, output: torch.sign(output))
    for view in ("cue_outcomes", "shortcuts"):
        assert audit(model, clips, **OPTIONS).rows(f"from {view}") == scored.rows(f"from {view}")
