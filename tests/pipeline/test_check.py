import re
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from testbed.videos import write_video
from tests.models.toy_project import COLOURS, colour_dataset, toy_model
from wherewhen_audit import load_model
from wherewhen_audit.cli.main import app
from wherewhen_audit.models.diagnosis import Diagnosis
from wherewhen_audit.pipeline.check.findings import accuracy_findings


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return colour_dataset(tmp_path_factory.mktemp("clips"), clips_per_class=10)


@pytest.fixture
def check(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*options, **model):
        arguments = ["--dataset", "folder", "--root", str(root), "--model", toy_model(tmp_path, **model), *options]
        result = CliRunner().invoke(app, ["check", *arguments], catch_exceptions=False)
        return result.exit_code, re.sub(" +", " ", result.output)

    return invoke


def test_a_sound_project_is_ready_and_nothing_is_written_but_the_sheet(check, tmp_path):
    code, text = check("--masks-per-class", "4", "--contact-sheet", "pictures/sheet.png")
    assert code == 0
    assert {line.split()[0] for line in text.splitlines() if line} == {"ok", "Contact", "Ready."}
    assert "30 of 30 clips found" in text
    assert "100% top-1 (30 of 30" in text
    steps = "screen 30 clips, .* segment 30 clips, .* cues of 3 classes, .* trials, .* 12 mask pairs, .* the report"
    assert re.search(steps, text)
    assert "MB of results in runs/folder" in text
    assert not (tmp_path / "runs").exists()
    colours = [colour for _, colour in Image.open("pictures/sheet.png").convert("RGB").getcolors(2**24)]
    assert all(any(colour[channel] > 2 * sorted(colour)[1] > 60 for colour in colours) for channel in range(3))


def test_missing_and_unreadable_files_are_counted_and_named(check, root, tmp_path):
    shutil.copy(root / "red/red0.mp4", "good.mp4")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "clips.csv").write_text("path,label\ngood.mp4,red\nempty.mp4,red\ngone.mp4,blue\n")
    code, text = check("--dataset", "manifest", "--root", ".", "--annotations", "clips.csv")
    assert code == 0
    assert re.search(r"warning Files manifest: 2 of 3 clips found .* 1 missing \(.*gone.mp4\)", text)
    assert re.search(r"warning Decoding 1 of 2 sampled clips decode.*empty.mp4 is empty", text)
    assert "0 have the 10 clips in 5 groups" in text


@pytest.mark.parametrize(
    ("model", "code", "line"),
    [
        ({"names": ["green", "blue", "red"]}, 2, "problem Class order .*red as green"),
        ({"names": ["green", "red", "blue"]}, 2, r"problem Class order .*\(green as red, red as green\)"),
        ({"names": ["red", "green", "blu"]}, 2, r"Error: .*'blue' \(the model has 'blu'\)"),
        ({"weights": "torch.ones(3, 3).triu()"}, 0, "warning Accuracy .* no better than chance"),
        ({"returns": "scores.softmax(1)"}, 0, "warning Output Already a softmax"),
        ({"returns": "scores.detach()"}, 0, "note Gradients No gradient reaches"),
        ({"returns": "scores.round()"}, 2, "problem Gradients .* zero everywhere"),
        ({"returns": "scores + 3 * torch.rand(scores.shape)"}, 2, "problem Output .* dropout"),
        ({"returns": "scores * torch.nan"}, 2, "problem Output It is not finite for 30 of 30"),
        ({"returns": "scores.view(1, 3)"}, 0, "note The model takes only batches of 1"),
        ({"returns": "scores.view(-1, 3 if video.std() < 0.2 else 7)"}, 2, "problem Model It fails on real clips"),
        ({"returns": "scores.cumsum(0)"}, 2, "problem Output .* batch_first"),
        ({"returns": "scores + 0 / video.diff(dim=2).abs().amax((2, 3, 4))"}, 2, "problem Output .* the probe still"),
        ({"returns": "scores.flip(1)"}, 2, "problem Set-up With --channels bgr, the model gets 30 of 30"),
        ({"returns": "scores.abs().neg().where(scores > 0, scores - 50)"}, 2, "problem Set-up With --mean 0.485"),
    ],
)
def test_each_fault_of_a_model_is_found(check, model, code, line):
    found_code, text = check(**model)
    assert re.search(line, text)
    assert found_code == code


def test_an_out_that_cannot_be_made_is_a_problem(check):
    code, text = check("--masks-per-class", "0", "--out", "model.py/run")
    assert (code, "problem Disk" in text, "mask pairs" in text) == (2, True, False)


def test_one_swapped_pair_among_many_right_classes_is_pointed_out():
    pairs = [(name, name) for name in "abcdefgh"] * 2 + [("JumpRope", "JumpingJack"), ("JumpingJack", "JumpRope")] * 2
    accuracy, order = accuracy_findings("action", pairs)
    assert (accuracy.level, order.level) == ("ok", "warning")
    assert "JumpRope as JumpingJack" in order.text


def test_a_model_that_needs_the_sides_of_the_frame_is_better_squashed(check, tmp_path):
    for number in range(24):
        frame = np.full((32, 96, 3), 30, np.uint8)
        frame[:, :24, number % 3] = 250
        write_video(tmp_path / f"wide/{COLOURS[number % 3]}/{number}.mp4", [frame] * 4)
    code, text = check("--root", "wide", "--masks-per-class", "0")
    assert (code, "With --fit squash, the model gets 24 of 24" in text) == (2, True)
    assert check("--root", "wide", "--masks-per-class", "0", "--fit", "squash")[0] == 0


def test_a_single_logit_below_0_has_a_gradient(tmp_path):
    body = "class Net(torch.nn.Module):\n    def forward(self, video):\n        return video.mean((1, 2, 3, 4)) - 5\n"
    (tmp_path / "one.py").write_text(f"import torch\n{body}")
    assert Diagnosis(load_model(f"{tmp_path}/one.py:Net", 4, 16, 16)).gradient_fault is None
