import subprocess
import sys

import pytest
from typer.testing import CliRunner

from wherewhen_audit import compare, open_run
from wherewhen_audit.cli.demo import print_planted_against_found
from wherewhen_audit.cli.main import app
from wherewhen_audit.demo.dataset import INPUTS_FOLDER, prepare_demo

SHORTCUTS = {"wash", "peel", "cook", "chop"}


def run_demo(folder):
    command = [sys.executable, "-m", "wherewhen_audit", "demo"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a user's folder")
    return folder / "runs" / "demo", run_demo(folder)


@pytest.mark.slow
def test_the_demo_flags_its_planted_shortcuts_and_no_motion_class(demo):
    location, printed = demo
    run = open_run(location)
    assert set(run.sql("from class_verdicts where suspected_shortcut").class_name) == SHORTCUTS
    assert "Flagged 4 of 4 planted shortcuts and 0 of 8 motion classes." in printed
    assert "Proved 4 of them by editing, and 0 other cues." in printed
    assert (location / "report.html").is_file()


@pytest.mark.slow
def test_the_demo_goes_through_every_stage(demo):
    run = open_run(demo[0])
    [coverage] = run.rows("from coverage")
    assert (coverage["screened"], coverage["explained"], coverage["failed"]) == (240, 72, 0)
    proven = [(row["class_name"], row["kind"]) for row in run.rows("from shortcuts where proven order by class_name")]
    assert proven == [("chop", "scene"), ("cook", "colour"), ("peel", "object"), ("wash", "overlay")]


@pytest.mark.slow
def test_the_demo_trains_its_shortcuts_out(demo):
    """Their verbs have nothing else to be known by, and the onion is left alone."""
    changes = compare(demo[0], demo[0] / "repaired", shortcuts=True).set_index("class_name")
    assert changes.proven_b["peel"]
    repaired = changes.drop("peel")
    assert repaired.change.to_dict() == dict.fromkeys(["wash", "cook", "chop"], "class_lost")
    assert repaired[["recall_lost_b", "others_captured_b"]].max(axis=None) < 0.1
    assert "3 lost with the class" in (demo[0] / "repair.html").read_text()


@pytest.mark.slow
def test_the_same_command_again_redoes_nothing(demo):
    location, printed = demo

    def stored():
        files = [*location.rglob("part-*.parquet"), *location.rglob("*.mp4")]
        return {path: path.stat().st_mtime_ns for path in files}

    before = stored()
    assert run_demo(location.parents[1]) == printed
    assert stored() == before


@pytest.mark.slow
def test_a_miss_is_printed_as_a_miss(demo, capsys):
    print_planted_against_found(open_run(demo[0], excuse=["wash"]))
    printed = capsys.readouterr().out
    assert "Flagged 3 of 4" in printed
    assert [line.split()[0] for line in printed.splitlines() if line.rstrip().endswith("NO")] == ["wash"]


@pytest.mark.slow
def test_interrupted_generation_is_completed_with_the_same_bytes(tmp_path):
    prepare_demo(str(tmp_path))
    video = tmp_path / INPUTS_FOLDER / "clips" / "peel-025.mp4"
    content = video.read_bytes()
    video.unlink()
    prepare_demo(str(tmp_path))
    assert video.read_bytes() == content


@pytest.mark.parametrize("out", [".", "run.json"])
def test_the_demo_leaves_other_files_alone(tmp_path, out):
    (tmp_path / "run.json").write_text("mine")
    result = CliRunner().invoke(app, ["demo", "--out", str(tmp_path / out)])
    assert result.exit_code == 2
    assert "new or empty folder" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_demo_refuses_a_remote_folder():
    result = CliRunner().invoke(app, ["demo", "--out", "s3://bucket/demo"])
    assert result.exit_code == 2
    assert "local folder" in result.stderr
