"""A stage and a probe are each declared once, and the settings hash follows them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wherewhen_audit
from tests.pipeline.helpers import add_clip, audit, command_line, stored
from wherewhen_audit.method import curves, measure, probes
from wherewhen_audit.method.masks import problem
from wherewhen_audit.pipeline.steps.registry import STAGES
from wherewhen_audit.pipeline.steps.stage import Setup
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord

PROJECT = Path(__file__).parents[2]
RELEASED = RunRecord.model_validate_json((PROJECT / "tests/released/format_1/run/run.json").read_text())


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_the_stage_in_the_docs_takes_one_file_and_one_line(inputs, tmp_path, workers):
    steps = shutil.copytree(Path(wherewhen_audit.__file__).parent, tmp_path / "wherewhen_audit") / "pipeline/steps"
    example = (PROJECT / "docs/architecture.md").read_text().split("### A stage")[1]
    (steps / "darken.py").write_text(example.split("```python")[1].split("```")[0])
    registry = (steps / "registry.py").read_text()
    (steps / "registry.py").write_text(
        registry.replace('"explain.Explain",', '"explain.Explain",\n    "darken.Darken",')
    )

    def printed(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    add_clip(inputs, "gone", "gone.mp4")
    assert "Darkening: 37 of 37 clips" in printed(*command_line(inputs, workers=workers))
    failed = "select clips from failures where stage = 'darken'"
    query = f"select count(*) filter (prediction_kept), ({failed}) from latest_darken"
    answer = printed(sys.executable, "-m", "wherewhen_audit", "sql", inputs["out"], query, "--format=csv")
    assert answer.splitlines()[1] == "36,1"


def hashes():
    config = RunConfig(dataset="manifest")
    setups = (Setup.of(stage, stage.settings(config, RELEASED), RELEASED.settings) for stage in STAGES.values())
    return {setup.stage.name: setup.settings_hash for setup in setups}


def test_settings_that_mean_the_same_as_released_ones_keep_their_hash():
    assert hashes().items() > {name: RELEASED.current[name] for name in ("screen", "explain")}.items()


@pytest.mark.parametrize(
    ("stage", "owner", "name", "value"),
    [
        ("screen", probes, "PROBES", {name: probe for name, probe in probes.PROBES.items() if name != "reversed"}),
        ("screen", probes, "PROBES", probes.PROBES | {"shuffled": probes.Probe(print, {"shuffles": 3})}),
        ("explain", curves, "APPEARANCE_AREAS", (0.0, 0.1, 1.0)),
        ("explain", measure, "FIDELITY_AREA", 0.2),
        ("explain", measure, "FIDELITY_FRAME_SHARE", 0.5),
        ("explain", problem, "GRID_CELLS", 14),
        *((name, type(stage), "revision", stage.revision + 1) for name, stage in STAGES.items()),
    ],
)
def test_what_changes_a_stages_rows_changes_its_hash_alone(monkeypatch, stage, owner, name, value):
    before = hashes()
    monkeypatch.setattr(owner, name, value)
    alike = {name for name, one in STAGES.items() if isinstance(one, type(STAGES[stage]))}
    assert {name for name, key in hashes().items() if key != before[name]} == alike


def test_a_new_probe_is_stored_for_every_clip_and_leaves_the_verdicts(inputs, monkeypatch):
    before = audit(inputs).rows("select class_name, verdict from class_verdicts")
    monkeypatch.setitem(probes.PROBES, "mirrored", probes.Probe(lambda num_frames: [lambda video: video.flip(-1)]))
    run = audit(inputs)
    assert len(stored(run.folder, "screen")) == 72
    assert len(run.rows("from probe_predictions where probe = 'mirrored' and correct")) == 36
    assert run.rows("select class_name, verdict from class_verdicts") == before
