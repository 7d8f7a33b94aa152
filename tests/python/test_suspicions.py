"""The user's own suspicions: each is tested, they add up, and one can be withdrawn."""

from pathlib import Path

import pytest
import torch
from PIL import Image

import wherewhen_audit as wa
from tests.python.cued_clips import NAMES, Reader, brighten_corner, dataset, flatten_corner, reads_lamp, with_lamp
from tests.python.helpers import gate

LAMP, ELSEWHERE = (0.7, 0, 0.96, 0.25), (0, 0, 0.3, 0.25)


@pytest.mark.slow
@pytest.mark.parametrize("suspicion", ["box", "picture", "edits", "file of edits"])
def test_a_suspicion_is_tested(audit, suspicion):
    Image.new("RGB", (5, 5), "white").save("lamp.png")
    Path("edits.py").write_text(f"from {__name__} import brighten_corner as add, flatten_corner as remove")
    options = {
        "box": {"suspect_box": "0.7,0,0.96,0.25"},
        "picture": {"suspect_box": (0.7, 0, 0.96, 0.25), "suspect_picture": Path("lamp.png")},
        "edits": {"suspect_edits": (brighten_corner, flatten_corner)},
        "file of edits": {"suspect_edits": "edits.py"},
    }[suspicion]
    clips = dataset(with_lamp)
    run = audit(Reader(reads_lamp, clips), clips, class_names=NAMES, skip_cues=True, **options)
    [row] = run.rows("from shortcuts where proven and class_name = ?", [NAMES[1]])
    assert (row["cue_id"].rpartition("_")[2], row["others_captured"] > 0.8) == (suspicion.split()[-1], True)


def test_a_wrong_suspicion_is_not_proven(audit):
    clips = dataset(with_lamp)
    run = audit(Reader(reads_lamp, clips), clips, class_names=NAMES, skip_cues=True, suspect_box=ELSEWHERE)
    assert run.rows("select proven, others_captured from shortcuts") == [{"proven": False, "others_captured": 0}] * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"suspect_box": "10,10,40,40"}, "shares of the frame"),
        ({"suspect_box": "0,0,1,0.9"}, "Give a smaller one"),
        ({"suspect_box": LAMP, "withdraw": "suspected_box"}, "no such suspect"),
        ({"suspect_picture": "none.png"}, "cannot be read as a picture"),
        ({"suspect_edits": "none.py"}, "does not exist"),
        ({"suspect_edits": brighten_corner}, "a pair of functions"),
        ({"suspect_edits": (lambda video: video[0], flatten_corner)}, r"add returned shape \(8, 48, 48\)"),
        ({"suspect_edits": (brighten_corner, lambda video: 255 * video)}, "remove returned values up to"),
        ({"suspect_edits": (lambda video: 1 / 0, flatten_corner)}, "add failed at test_suspicions.py"),
    ],
)
def test_a_bad_suspicion_is_refused_before_any_work(audit, options, words):
    clips = dataset(with_lamp, 4)
    with pytest.raises(wa.AuditError, match=words):
        audit(Reader(reads_lamp, clips), clips, class_names=NAMES, **options)
    assert not Path("run").exists()


def outcomes(run):
    rows = run.rows("from shortcuts where class_name = ?", [NAMES[1]])
    return {row["cue_id"].rpartition(":")[2]: row["proven"] for row in rows}


@pytest.fixture
def suspect(audit):
    clips = dataset(with_lamp)
    model = Reader(reads_lamp, clips)
    return lambda **options: audit(model, clips, **{"class_names": NAMES, "skip_cues": True} | options)


def test_suspicions_add_up_and_one_is_withdrawn_and_returns_without_a_trial(suspect):
    suspect(suspect_box=LAMP)
    run = suspect(suspect_box=ELSEWHERE)
    trials = run.folder.dataset("trial").count_rows()
    assert outcomes(run) == outcomes(suspect()) == {"suspected_box": True, "suspected_box_2": False}
    assert f"action:{NAMES[1]}:suspected_box" in run.augmentation().cues
    assert outcomes(suspect(suspect_box=LAMP, withdraw="suspected_box")) == {"suspected_box_2": False}
    run = suspect(suspect_box=LAMP)
    assert (outcomes(run)["suspected_box"], run.folder.dataset("trial").count_rows()) == (True, trials)
    for name in ("logo", f"action:{NAMES[0]}:suspected_box"):  # the second would take it from every class
        with pytest.raises(wa.AuditError, match=r"no such suspect\. It has suspected_box, suspected_box_2"):
            suspect(withdraw=name)


@pytest.mark.slow
def test_another_runs_cue_is_withdrawn_in_one_class_although_a_second_has_the_same(audit):
    class Both(torch.nn.Module):
        def forward(self, video):
            return (2 - 2000 * video.diff(dim=2).abs().mean((1, 3, 4)).amin(1))[:, None] + torch.tensor([0, 0.1])

    def clips(first):
        repeated = dataset(lambda frames, _: frames[[0, 0, 2, 2, 4, 4, 6, 6]], first + 24)[first:]
        return [(video, [label, label], group) for video, label, group in repeated]

    options = {"class_names": ["a", "b"], "multi_label": True, "output": "logits"}
    audit(Both(), clips(0), out="first", **options)
    run = audit(Both(), clips(24), cues_from="first", skip_cues=True, **options)
    assert len(run.rows("from shortcuts where proven")) == 2
    run = audit(Both(), clips(24), skip_cues=True, withdraw="action:a:earlier_repeats", **options)
    assert run.rows("select cue_id from shortcuts where proven") == [{"cue_id": "action:b:earlier_repeats"}]


@pytest.mark.slow
def test_when_the_clips_change_a_suspicion_is_tested_again_or_stops_the_gate(suspect):
    Image.new("RGB", (5, 5), "white").save("lamp.png")
    suspect(limit=20, suspect_picture="lamp.png", suspect_box=LAMP, suspect_edits=(brighten_corner, flatten_corner))
    Path("lamp.png").unlink()
    assert outcomes(suspect(skip_cues=False))["suspected_picture"]
    excused = [f"--excuse={name}" for name in NAMES]
    refused = gate(*excused)
    assert (refused.exit_code, "--withdraw suspected_edits" in refused.output) == (3, True)
    suspect(withdraw="suspected_edits")
    assert gate(*excused).exit_code == 0


@pytest.mark.slow
def test_outputs_that_are_not_finite_on_edited_clips_fail_their_trials_and_the_gate(audit):
    def fragile(video):
        return reads_lamp(video).masked_fill((video[..., :12, 34:46] == 0.5).flatten(1).all(1), torch.nan)

    clips = dataset(lambda frames, _: frames)
    run = audit(
        Reader(fragile, clips), clips, class_names=NAMES, output="logits", suspect_edits=(torch.clone, flatten_corner)
    )
    assert run.rows("select stage, error_kind from failures") == [{"stage": "trial", "error_kind": "non_finite"}]
    assert gate().exit_code == 3
