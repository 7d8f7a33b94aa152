"""Promise 1: a program that follows a release's user docs keeps working. tests/test_readme.py runs their examples."""

import re
from pathlib import Path

import pytest
import torch
import typer.main

import wherewhen_audit as wa
from tests.released.helpers import DOCUMENTED, GONE, HERE, command
from wherewhen_audit.cli.main import app

pytestmark = pytest.mark.usefixtures("format_2")


@pytest.mark.parametrize("name", sorted(GONE))
def test_what_is_gone_has_its_upgrade_step(name):
    assert f"`{name}`" in (HERE.parents[1] / "CHANGELOG.md").read_text()


def test_every_command_takes_its_flags():
    commands = typer.main.get_command(app).commands
    for name in DOCUMENTED["flags"].keys() - GONE:
        taken = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert set(DOCUMENTED["flags"][name].split()) <= taken, name


def test_every_view_has_its_columns():
    run = wa.open_run("run")
    for view in DOCUMENTED["columns"].keys() - GONE:
        found = {column["column_name"] for column in run.rows(f"describe {view}")}
        assert set(DOCUMENTED["columns"][view].split()) - GONE <= found, view
    kept = {name: value for name, value in DOCUMENTED["thresholds"].items() if name not in GONE}
    assert kept.items() <= run.rows("from thresholds")[0].items()


def test_every_name_that_could_be_chosen_still_can():
    """A refusal lists the names that would have been accepted."""
    Path("unknown.toml").write_text("zzz = 1")
    audit = ["--dataset", "manifest", "--annotations", "clips.csv", "--out", "unused"]
    keys = DOCUMENTED["flags"]["run"].replace("--config", "").replace("--", "").replace("-", "_")
    for words, names in {
        ("run", "--config", "unknown.toml"): keys,
        ("run", "--dataset", "zzz"): DOCUMENTED["choices"]["datasets"],
        ("run", *audit, "--model", "zzz"): DOCUMENTED["choices"]["models"],
        ("evaluate", *audit, "--methods", "zzz"): DOCUMENTED["choices"]["methods"],
    }.items():
        offered = re.search(r"(?: are|from:) (.*)\.$", command(*words, exit_code=2).strip())[1]
        assert set(names.split()) <= set(offered.split(", ")), words


def test_the_calls_that_read_a_run():
    run = wa.open_run("run", thresholds={"min_clips": 20}, excuse=["action:warm"])
    assert len(run.sql("from predictions where label = ?", ["warm"])) == 12
    assert run.rows("from coverage") == run.arrow("from coverage").to_pylist()
    masks, clip = run.masks("marked-0"), run.clip("marked-0")
    assert (masks.appearance.shape, masks.motion.shape, masks.keep.shape) == ((4, 32, 32), (4,), (4,))
    assert (clip.source_group, clip.group, clip.labels) == ("marked-source-0", "marked-source-0", {"action": "marked"})
    assert (Path(clip.path).name, clip.start_seconds, clip.metadata) == ("marked0.mp4", None, {})
    assert run.record.model.class_names == {"action": ["left", "right", "marked", "warm"]}
    run.refresh()
    assert Path(run.report("other.html")).is_file()
    assert set(wa.compare("run", "repaired").class_name) == {"left", "right", "marked", "warm"}
    with pytest.raises(wa.AuditError):
        run.masks("no such clip")


def test_the_calls_that_repair():
    run = wa.open_run("run")
    assert set(run.augmentation(["colour", "action:marked:overlay"]).cues) == {
        "action:warm:colour",
        "action:marked:overlay",
    }
    weights = run.sample_weights("clips.csv", cues=["left"])
    assert list(weights.columns) == ["clip_id", "label", "weight", "action:left:scene"]
    assert set(run.challenge("challenge", cues=["colour"], root=".").edit) == {"intact", "removed", "added"}


def test_the_calls_that_take_tensors():
    model = wa.load_model("model.py:build", num_frames=4, resize=32, input_size=32, class_names=list("abcd"))
    assert (model.num_frames, model.resize, model.input_size) == (4, 32, 32)
    video = torch.rand(1, 3, 4, 32, 32, generator=torch.Generator().manual_seed(0))
    assert (model(video)["action"].shape, model.class_names) == ((1, 4), {"action": list("abcd")})
    masks = wa.explain(model, video, preset="fast", seed=0)
    assert (masks.appearance.shape, masks.keep.shape, masks.informative.shape) == ((1, 4, 32, 32), (1, 4), (1,))
    frozen, source = wa.freeze_frames(video, masks.motion, return_source=True)
    assert (frozen.shape, source.shape) == (video.shape, (1, 4))
