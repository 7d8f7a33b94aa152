"""What a command prints is whole, or its exit code says that it is not."""

import csv
import os
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from typer.testing import CliRunner

from tests.pipeline.helpers import PATIENCE_SECONDS, audit, command_line, start, wait_until
from wherewhen_audit.cli.main import app

COMMAND = [sys.executable, "-m", "wherewhen_audit"]


@pytest.fixture
def run(inputs):
    return audit(inputs).folder.location


@pytest.mark.slow
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_is_an_error(run, unbuffered):
    with Path("/dev/full").open("w") as full:
        words, environment = [*COMMAND, "sql", run, "clips", "--format=csv"], {"PYTHONUNBUFFERED": unbuffered}
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True, env=os.environ | environment)
    assert (done.returncode, done.stderr) == (3, "Error: The output is cut short: No space left on device.\n")


@pytest.mark.slow
def test_a_closed_pipe_costs_neither_the_report_nor_the_gates_answer(inputs):
    gate = [*COMMAND, "report", inputs["out"], "--examples=0", "--fail-on-shortcuts"]
    for words, code in ((command_line(inputs), 141), (gate, 1)):
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            process.stdout.close()
        assert process.returncode == code
        assert Path(inputs["out"], "report.html").is_file()


@pytest.mark.slow
def test_a_narrow_encoding_spells_out_what_it_lacks(run):
    words, environment = [*COMMAND, "sql", run, "select chr(233) as name"], {"PYTHONIOENCODING": "ascii"}
    assert subprocess.check_output(words, env=os.environ | environment).split()[-1] == rb"\xe9"


@pytest.mark.slow
def test_what_a_model_prints_stays_out_of_the_data(inputs):
    with Path(inputs["model"].partition(":")[0]).open("a") as file:
        file.write("import atexit, os\nprint('now')\nos.write(1, b'native')\natexit.register(print, 'later')\n")
    words = [word if word != "run" else "evaluate" for word in command_line(inputs, masks_per_class=1)]
    printed = subprocess.check_output([*words, "--methods=random", "--format=csv"], text=True)
    assert [row[0] for row in csv.reader(printed.splitlines())] == ["method", "random"]


def test_an_export_into_an_odd_folder(run, tmp_path):
    assert CliRunner().invoke(app, ["export", run, "--out", f"{tmp_path}/is it?/a*[1].duckdb"]).exit_code == 0
    [file] = (tmp_path / "is it?").iterdir()
    assert duckdb.connect(file.rename(tmp_path / "run.duckdb")).sql("select count(*) from clips").fetchall() == [(36,)]


@pytest.mark.slow
def test_a_terminated_command_leaves_no_draft(run, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with start(
        [*COMMAND, "export", run, "--out", scratch / "run.duckdb"], env=os.environ | {"TMPDIR": str(scratch)}
    ) as process:
        wait_until(lambda: any(scratch.glob("*/run.duckdb")) or process.poll() is not None)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE_SECONDS) == 143
    assert list(scratch.iterdir()) == []
