"""Cases whose truth is known, from scores made to order."""

import json
from dataclasses import replace

import numpy as np
import pytest

from testbed.stored_runs import make_clips, make_logits, store_run
from wherewhen_audit import open_run

MOTIONS = dict.fromkeys([f"motion {number}" for number in range(7)], "motion")


def verdicts(location, clips, kinds, logits, **options):
    store_run(location, clips, {"action": list(kinds)}, {"action": logits})
    return open_run(location, **options).sql("from class_verdicts").set_index("class_name")


def test_the_traps_raise_no_alarm_and_hide_no_shortcut(tmp_path):
    kinds = {"wash": "appearance", "cook": "colour", "hold": "stillness", "stir": "circular"}
    kinds |= {"take": "motion", "put": "motion", "faint cue": "stillness"} | MOTIONS
    clips = make_clips(dict.fromkeys(kinds, 24) | {"put": 120, "take": 12})
    logits = make_logits(clips, kinds)
    label = np.array([clip.labels["action"] for clip in clips])
    # A cue that orders the stills perfectly, though it barely moves their scores.
    logits["still"][..., 6] = 0.03 * logits["still"][..., 6] + (label == "faint cue")[:, None]
    logits["still"][..., 2] = 12  # every still looks like holding, and every shuffle like stirring
    logits["shuffled"][..., 3] += 12
    for probe in ("still", "shuffled", "reversed"):  # take and put share a look, and swap when reversed
        logits[probe][np.isin(label, ["take", "put"]), :, 4:6] += 6
    logits["reversed"][label == "take", :, 5] += 6
    logits["reversed"][label == "put", :, 4] += 6

    found = verdicts(tmp_path, clips, kinds, logits)
    assert set(found.index[found["suspected_shortcut"]]) == {"wash", "cook"}
    assert set(found.loc[["hold", "stir", "take", "faint cue", *MOTIONS], "verdict"]) == {"motion"}
    on_stills = open_run(tmp_path).sql("from class_separability where probe = 'still'").set_index("class_name")
    assert on_stills.loc[["hold", "wash"], "recall"].tolist() == [1, 0]
    assert on_stills.loc[["faint cue", "put"], "average_precision"].min() > 0.85


def test_a_cue_in_half_of_the_clips_is_mixed(tmp_path):
    kinds = {"half": "appearance"} | MOTIONS
    clips = make_clips(dict.fromkeys(kinds, 40), groups=40)
    logits = make_logits(clips, kinds)
    logits["still"][:20, :, 0] -= 8
    half = verdicts(tmp_path, clips, kinds, logits).loc["half"]
    assert half["verdict"] == "mixed"
    assert half["reliance_low"] < 0.55 < half["reliance_high"]


def test_noisier_stills_alone_are_no_proof_of_motion(tmp_path):
    kinds = dict.fromkeys("abcdefgh", "appearance")
    clips = make_clips(dict.fromkeys(kinds, 120), groups=40)
    logits = make_logits(clips, kinds)
    logits["still"] += np.random.default_rng(0).normal(0, 10, (len(clips), 1, len(kinds)))
    found = verdicts(tmp_path, clips, kinds, logits)
    assert (found["appearance_reliance"] < 0.3).sum() >= 4
    assert set(found["verdict"]) == {"inconclusive"}


def test_stillness_is_no_shortcut_in_a_model_that_sees_motion_but_not_its_order(tmp_path):
    kinds = dict.fromkeys(["hold", "shake", *"abcdefgh"], "appearance")
    clips = make_clips(dict.fromkeys(kinds, 20), groups=20)
    logits = make_logits(clips, kinds)
    logits["reversed"][:], logits["shuffled"][:] = logits["intact"], logits["intact"]
    for probe in ("still", "blurred_still"):  # with its motion gone, shake looks like hold
        logits[probe][20:40, :, :2] = logits[probe][20:40, :, 1::-1].copy()
    found = verdicts(tmp_path, clips, kinds, logits)
    assert found.index[found["suspected_shortcut"]].tolist() == list("abcdefgh")


def test_the_long_tail_is_left_unjudged(tmp_path):
    kinds = dict.fromkeys(["ten", "nine", "four groups", "one"], "appearance") | {"unlearned": "unlearned"} | MOTIONS
    clips = make_clips(dict.fromkeys(kinds, 24) | {"ten": 10, "nine": 9, "one": 1}, groups=5)
    clips = [
        replace(clip, source_group="four groups-0") if clip.source_group == "four groups-4" else clip for clip in clips
    ]
    logits = {probe: values - 5 * (np.arange(len(kinds)) == 4) for probe, values in make_logits(clips, kinds).items()}
    found = verdicts(tmp_path, clips, kinds, logits)
    unjudged = found.loc[["nine", "four groups", "one", "unlearned"]]
    assert unjudged["verdict"].tolist() == ["too_few_clips"] * 3 + ["not_learned"]
    assert unjudged[["appearance_reliance", "reliance_low", "reliance_high", "q_value"]].isna().all(axis=None)
    assert not unjudged["suspected_shortcut"].any()
    assert found.loc["ten", "suspected_shortcut"]
    assert found.loc["ten", "reliance_low"] < 0.8  # five groups that agree are no proof of exactly 1
    lenient = verdicts(tmp_path, clips, kinds, logits, thresholds={"min_clips": 9, "min_groups": 4})
    assert lenient.loc[["nine", "four groups"], "suspected_shortcut"].all()


def test_copies_of_a_clip_do_not_narrow_the_interval(tmp_path):
    kinds = {"wash": "appearance"} | MOTIONS
    clips = make_clips(dict.fromkeys(kinds, 12), groups=12)
    logits = make_logits(clips, kinds, strength=3)
    logits["still"][:12, :, 0] -= 1
    copies = [replace(clip, clip_id=f"{clip.clip_id}{number}") for clip in clips for number in range(6)]
    copied = {probe: np.repeat(values, 6, axis=0) for probe, values in logits.items()}
    once, six_times = (
        verdicts(tmp_path / str(len(some)), some, kinds, scores).eval("reliance_high - reliance_low")["wash"]
        for some, scores in ((clips, logits), (copies, copied))
    )
    assert six_times == pytest.approx(once, rel=0.2)


def test_a_model_that_guesses_is_not_flagged_for_one_lucky_class(tmp_path):
    kinds = {"lucky": "appearance"} | dict.fromkeys("abcdefg", "unlearned")
    clips = make_clips(dict.fromkeys(kinds, 24))
    logits = make_logits(clips, kinds, strength=2.5)
    assert set(verdicts(tmp_path, clips, kinds, logits)["verdict"]) == {"not_learned"}
    assert verdicts(tmp_path, clips, kinds, logits, thresholds={"min_learned": 0}).loc["lucky", "suspected_shortcut"]


def test_a_model_that_has_mastered_only_its_shortcut_is_flagged(tmp_path):
    kinds = {"wash": "appearance"} | dict.fromkeys("abcdefg", "unlearned")
    clips = make_clips(dict.fromkeys(kinds, 24))
    logits = {probe: values - 4 * (np.arange(8) == 0) for probe, values in make_logits(clips, kinds).items()}
    found = verdicts(tmp_path, clips, kinds, logits)
    assert found.index[found["suspected_shortcut"]].tolist() == ["wash"]


def test_nouns_and_excused_classes_keep_their_verdict_and_lose_the_flag(typical):
    found = open_run(typical.folder.location, excuse="wash").sql("from class_verdicts where verdict = 'appearance'")
    assert found["class_name"].tolist() == ["cup", "door", "pan", "potato", "peel", "wash"]
    assert found["suspected_shortcut"].tolist() == [False] * 4 + [True, False]


def test_compare_uses_the_clips_that_both_runs_screened(tmp_path, command):
    kinds = {"[red]wash": "appearance", "peel": "appearance"} | MOTIONS
    clips = make_clips(dict.fromkeys(kinds, 16))
    store_run(tmp_path / "a", clips, {"action": list(kinds)}, {"action": make_logits(clips, kinds)})
    fewer = [replace(clip, source_group="regrouped") for clip in clips[4:-16]]
    fixed = make_logits(fewer, kinds | {"[red]wash": "motion"}, seed=1)
    store_run(tmp_path / "b", fewer, {"action": list(kinds)}, {"action": fixed})

    result = command("compare", tmp_path / "a", tmp_path / "b", "--format", "json")
    assert "124 clips that both screened with the same label, of 144 in A and 124 in B" in " ".join(
        result.stderr.split()
    )
    first, second, *others = json.loads(result.stdout)
    assert (first["class_name"], first["clips"], first["change"]) == ("[red]wash", 12, "fell")
    assert (first["verdict_a"], first["verdict_b"]) == ("appearance", "motion")
    assert second["class_name"] == "peel"
    assert {row["change"] for row in [second, *others]} == {"unclear"}
    table = command("compare", tmp_path / "b", tmp_path / "a").stdout
    assert "[red]wash" in table
    assert "8 not judged" in table  # the first run's groups count, and it has one
    assert not (tmp_path / "a" / "cache").exists()


def test_compare_refuses_runs_with_nothing_in_common(tmp_path, typical, command):
    clips = make_clips(dict.fromkeys(MOTIONS, 2))
    store_run(tmp_path, clips, {"action": list(MOTIONS)}, {"action": make_logits(clips, MOTIONS)})
    assert "no clip with the same id" in command("compare", tmp_path, typical.folder.location, exit_code=2).stderr


@pytest.mark.parametrize("classes", [2, 30])
def test_no_verdict_depends_on_the_scale_of_the_logits(tmp_path, classes):
    rng = np.random.default_rng(classes)
    kinds = {f"class {n}": ("appearance", "motion", "colour", "circular", "unlearned")[n % 5] for n in range(classes)}
    clips = make_clips(dict.fromkeys(kinds, 12))
    logits = {probe: values + rng.normal(0, 2, values.shape) for probe, values in make_logits(clips, kinds).items()}
    logits["still"] *= rng.uniform(0.05, 1, classes)
    expected = verdicts(tmp_path / "own", clips, kinds, logits)
    for scale in (0.01, 100, 10 ** rng.uniform(-2, 2)):
        found = verdicts(tmp_path / str(scale), clips, kinds, {probe: scale * v for probe, v in logits.items()})
        assert found.verdict.tolist() == expected.verdict.tolist()
        np.testing.assert_allclose(found.reliance_low, expected.reliance_low, atol=1e-4)
    assert expected.why_no_verdict.isna().tolist() == expected.verdict.isin(["appearance", "mixed", "motion"]).tolist()
