"""`why` and `explained_errors`, on a model that calls every striped clip a dive, and no other."""

import copy

import pandas as pd
import pytest
from typer.testing import CliRunner

import wherewhen_audit as wa
from tests.python import cued_clips
from tests.segments.filmed import NAMES, Model, audited, filmed, items, proven, stripes
from wherewhen_audit.cli.main import app
from wherewhen_audit.cues.donors import Donors
from wherewhen_audit.datasets.video.encode import lossless_mp4
from wherewhen_audit.models.videos import as_frames, as_video
from wherewhen_audit.schemas.model_card import Sampling

pytestmark = pytest.mark.slow

CLIPS = items(striped="dive", count=48)
STRIPED_PEEL, PLAIN_DIVE, MISLABELLED = "7", "3", "2"
CLIPS[7]["video"], CLIPS[3]["video"] = as_video(filmed(7, is_striped=True)[0]), as_video(filmed(3)[0])
CLIPS[2]["label"] = {"action": 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return audited(Model("dive", stripes), CLIPS, tmp_path_factory.mktemp("run"))


def test_the_errors_that_a_cue_caused_are_explained_and_no_other(run):
    assert proven(run) == [("dive", "scene")]
    assert {row["clip_id"] for row in run.rows("from predictions where not correct")} == {"2", "3", "7"}
    assert run.sql(
        "select clip_id, label, predicted, edit, cue_id from explained_errors order by edit desc"
    ).to_numpy().tolist() == [
        [STRIPED_PEEL, "peel", "dive", "removed", "action:dive:scene"],
        [PLAIN_DIVE, "dive", "peel", "added", "action:dive:scene"],
    ]
    [row] = run.rows("from error_shares")
    assert (row["errors"], row["tried"], row["by_control_alone"], row["share"]) == (3, 2, 0, pytest.approx(2 / 3))
    with open(run.report()) as page:  # noqa: PTH123
        section = page.read().partition('<section id="errors">')[2].partition("</section>")[0]
    assert ("67% of 3" in section, section.count("data:image/jpeg")) == (True, 6)
    assert wa.open_run(run.folder.location, excuse=["dive"]).rows("from explained_errors") == []


def test_why_gives_the_answer_under_each_edit(run, tmp_path):
    table = run.why(STRIPED_PEEL)
    assert isinstance(table, pd.DataFrame)
    assert dict(zip(table.edit, table.predicted, strict=True)) == {
        **dict.fromkeys(["intact", "frozen", "reversed", "scene_alone"], "dive"),
        **dict.fromkeys(["actor_alone", "without_cue"], "peel"),
    }
    assert table.control_predicted.tolist()[-1] == "dive"
    assert "Without the background of dive, it is right" in table.sentences[1]
    table.save(tmp_path / "why.html")
    assert (tmp_path / "why.html").read_text().count("data:image/jpeg") == table._repr_html_().count("data:image") == 6
    assert run.why(PLAIN_DIVE).query("edit == 'with_cue'").correct.tolist() == [True]
    assert "No proven cue explains this error." in run.why(MISLABELLED).sentences
    assert run.why("5").set_index("edit").predicted[["intact", "frozen"]].tolist() == ["sit", "peel"]


def test_why_swaps_with_the_donors_that_explained_the_error(run, monkeypatch):
    monkeypatch.setattr(Donors, "of_counterfactual", lambda *_: ())
    assert run.why(STRIPED_PEEL).query("edit == 'without_cue'").correct.tolist() == [True]


def test_why_refuses_another_model_and_other_frames(run):
    opened, model = wa.open_run(run.folder.location), Model("dive", stripes)
    assert opened.why("0", model, CLIPS).correct[0]
    other = copy.copy(CLIPS)
    other[0] = CLIPS[6]
    for given, words in [
        ((), "torch Dataset"),
        ((None, CLIPS), "model in Python"),
        ((Model(), CLIPS), "scores the clip '0' otherwise"),
        ((model, other), "other frames"),
    ]:
        with pytest.raises(wa.AuditError, match=words):
            opened.why("0", *given)
    with pytest.raises(wa.AuditError, match="has no clip"):
        run.why("none")


MODEL_FILE = """
import torch

class Network(torch.nn.Module):
    def forward(self, video):
        detail = video[..., 3:11, 37:45].diff().abs().mean((1, 2, 3, 4))
        return torch.stack([8 + 0 * detail, 40 * detail], 1)

def build():
    return Network()
"""


def test_the_command_works_from_files_and_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(MODEL_FILE)
    names = ["open", "<b>wash"]
    for number, (video, label, _) in enumerate(cued_clips.dataset(cued_clips.with_logo, 40)):
        folder = tmp_path / "clips" / names[label * (number != 1)]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.mp4").write_bytes(lossless_mp4(as_frames(video), Sampling(8, 48, 48)))
    options = {"class_names": names, "frames": 8, "resize": 48, "size": 48, "masks_per_class": 0}
    [error] = wa.audit("model.py:build", "clips", out="run", **options).rows("from explained_errors")
    monkeypatch.chdir(tmp_path / "clips")
    result = CliRunner().invoke(
        app, ["why", "../run", error["clip_id"], "--masks", "--out", "why.html"], catch_exceptions=False
    )
    assert "at the top right of <b>wash, it is right" in result.stdout
    page = (tmp_path / "clips" / "why.html").read_text()
    assert ("data:image/png" in page, "<b>wash" in page, str(tmp_path) in page) == (True, False, False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clips").rename("moved")
    assert "--root" in CliRunner().invoke(app, ["why", "run", error["clip_id"]]).stderr
    assert CliRunner().invoke(app, ["why", "run", error["clip_id"], "--root", "moved"]).exit_code == 0


def test_the_challenge_set_swaps_the_scenes_of_clips_that_no_trial_needed(tmp_path):
    clips = items(striped="dive", count=120)
    run = audited(Model("dive", stripes), clips, tmp_path / "run")
    assert len(run.rows("from segments")) < 120
    manifest = run.challenge(tmp_path / "set", clips, cues=["scene"])
    assert manifest.groupby(["edit", manifest.label == NAMES[0]]).size().to_dict() == {
        ("added", False): 80,
        ("intact", False): 80,
        ("intact", True): 40,
        ("removed", True): 40,
    }
