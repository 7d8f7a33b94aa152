"""A step, a probe and a kind of cue are each declared once, and the settings hash follows them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wherewhen_audit
from tests.pipeline.helpers import add_clip, audit, command_line, stored
from wherewhen_audit import open_run
from wherewhen_audit.cues.registry import KINDS
from wherewhen_audit.method import curves, measure, probes
from wherewhen_audit.method.masks import problem
from wherewhen_audit.pipeline.registry import AUDIT_STEPS, run_folder
from wherewhen_audit.pipeline.steps.step import Setup
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.segments import SegmenterChoice

PROJECT = Path(__file__).parents[2]
STEPS = {step.name: step for step in AUDIT_STEPS}


def with_example(folder, heading, file):
    """Runs a command on a copy of the package that has the example under that heading of the docs."""
    package = shutil.copytree(Path(wherewhen_audit.__file__).parent, folder / "wherewhen_audit")
    example = (PROJECT / "CONTRIBUTING.md").read_text().split(heading)[1]
    (package / file).write_text(example.split("```python")[1].split("```")[0])

    def printed(*command):
        environment = os.environ | {"PYTHONPATH": str(folder)}
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return printed


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_the_step_in_the_docs_takes_one_file(inputs, tmp_path, workers):
    printed = with_example(tmp_path, "### A step", "pipeline/steps/darken.py")
    add_clip(inputs, "gone", "gone.mp4")
    assert "Darkening: 36 of 36 clips" in printed(*command_line(inputs, workers=workers))
    failed = "select clips from failures where stage = 'darken'"
    query = f"select count(*) filter (prediction_kept), ({failed}) from latest_darken"
    answer = printed(sys.executable, "-m", "wherewhen_audit", "sql", inputs["out"], query, "--format=csv")
    assert answer.splitlines()[1] == "36,1"


@pytest.mark.slow
def test_the_kind_of_cue_in_the_docs_takes_one_file_and_redoes_no_trial(inputs, tmp_path):
    before = stored(audit(inputs).folder, "trial")
    printed = with_example(tmp_path, "### A kind of cue", "cues/kinds/mirror.py")
    assert "mirroring" in printed(*command_line(inputs))
    run = open_run(inputs["out"])
    assert (
        run.rows("select clips, other_clips from shortcuts where kind = 'mirror'")
        == [{"clips": 12, "other_clips": 24}] * 3
    )
    after = stored(run.folder, "trial")
    assert (after[: len(before)], len(after)) == (before, len(before) + 3 * 36)


def test_the_steps_run_in_the_order_of_their_needs_with_the_masks_late():
    order = list(STEPS)
    assert order[:7] == ["screen", "segment", "propose", "propose_given", "trial", "names", "reels"]
    assert all(order.index(need) < order.index(step.name) for step in AUDIT_STEPS for need in step.needs)


def test_no_sql_tests_a_kind_by_its_string():
    words = {word for one in KINDS.values() for word in (one.kind.name, one.kind.saved_as, one.kind.shown_as)}
    for file in Path(wherewhen_audit.__file__).parent.rglob("*.sql"):
        compared = re.findall(r"(?:=|<>|\bin \(|contains\(.*,) *'(\w+)'", file.read_text())
        assert not words & set(compared), file


def hashes():
    config, record = RunConfig(dataset="manifest"), run_folder(PROJECT / "tests/released/format_2/run").read_record()
    record.segmenter = SegmenterChoice(asked="auto", used="motion")
    record.current["segment"] = "any"
    setups = {
        name: Setup.of(step, step.settings(config, record), record.all_settings()) for name, step in STEPS.items()
    }
    return {setup.step.table.name: setup.settings_hash for setup in setups.values()}, record.current


def test_todays_settings_take_over_the_released_scores_and_masks():
    ours, released = hashes()
    assert all(ours[table] == released[table] for table in ("screen", "explain"))


@pytest.mark.parametrize(
    ("table", "owner", "name", "value"),
    [
        ("screen", probes, "PROBES", {name: probe for name, probe in probes.PROBES.items() if name != "reversed"}),
        ("screen", probes, "PROBES", probes.PROBES | {"shuffled": probes.Probe(print, {"shuffles": 3})}),
        ("explain", curves, "APPEARANCE_AREAS", (0.0, 0.1, 1.0)),
        ("explain", measure, "FIDELITY_AREA", 0.2),
        ("explain", measure, "FIDELITY_FRAME_SHARE", 0.5),
        ("explain", problem, "GRID_CELLS", 14),
        *((name, type(step), "revision", 99) for name, step in STEPS.items() if name == step.table.name),
    ],
)
def test_what_changes_a_steps_rows_changes_its_hash_alone(monkeypatch, table, owner, name, value):
    before, _ = hashes()
    monkeypatch.setattr(owner, name, value)
    assert {name for name, key in hashes()[0].items() if key != before[name]} == {table}


def test_a_new_probe_is_stored_for_every_clip_and_leaves_the_verdicts(inputs, monkeypatch):
    before = audit(inputs).rows("select class_name, verdict from class_verdicts")
    monkeypatch.setitem(probes.PROBES, "mirrored", probes.Probe(lambda num_frames: [lambda video: video.flip(-1)]))
    run = audit(inputs)
    assert len(stored(run.folder, "screen")) == 72
    assert len(run.rows("from probe_predictions where probe = 'mirrored' and correct")) == 36
    assert run.rows("select class_name, verdict from class_verdicts") == before
