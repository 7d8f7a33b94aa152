"""The command line in processes of its own: killed, signalled, and cut off from the network."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.pipeline.helpers import PATIENCE_SECONDS, audit, command_line, require, start, stored, using, wait_until
from wherewhen_audit import AuditError, open_run
from wherewhen_audit.pipeline.registry import run_folder

ISOLATED = ["unshare", "--map-root-user", "--net"]


pytestmark = pytest.mark.slow


@pytest.fixture
def inputs(inputs):
    return inputs | {"workers": 1}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_stopped_driver_loses_only_its_batches_in_flight(inputs, tmp_path, monkeypatch):
    inputs, folder = using(inputs, "gated"), run_folder(inputs["out"])
    gate = tmp_path / "gate"
    gate.write_text("30")
    monkeypatch.setenv("GATE", str(gate))
    committed = []
    for sent, exit_code in ((signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 130)):
        with start(command_line(inputs, batch_size=2)) as driver:
            wait_until(lambda: driver.poll() is not None or len(stored(folder, "screen")) > len(committed))  # noqa: B023
            with pytest.raises(AuditError, match=f"being written by another driver, process {driver.pid}"):
                audit(inputs)
            family = psutil.Process(driver.pid).children(recursive=True)
            before = stored(folder, "screen")
            # A terminal and `timeout` signal the whole process group.
            (os.kill if sent == signal.SIGKILL else os.killpg)(driver.pid, sent)
            output, errors = driver.communicate(timeout=PATIENCE_SECONDS)
        assert (driver.returncode, output) == (exit_code, ""), errors
        assert "Traceback" not in errors
        assert sent == signal.SIGKILL or "The same command resumes" in errors
        wait_until(lambda: not any(map(is_alive, family)))  # noqa: B023
        assert set(committed) <= set(before) <= set(stored(folder, "screen"))
        committed = stored(folder, "screen")
    assert len(committed) < 36

    gate.unlink()
    rows = stored(audit(inputs).folder, "screen")
    assert set(committed) <= set(rows)
    assert len(rows) == len({row[0] for row in rows}) == 36


def test_embedded_ray_listens_on_loopback_and_contacts_nothing(inputs, tmp_path):
    require(all(map(shutil.which, ("unshare", "ip", "strace"))), "unshare, ip and strace")
    if subprocess.run([*ISOLATED, "strace", "-o", os.devnull, "true"], capture_output=True).returncode:
        pytest.skip("needs permission to make a network namespace and to trace")
    trace = tmp_path / "trace"
    calls = "trace=bind,listen,connect,sendto,sendmsg,sendmmsg"
    tracing = ["strace", "--follow-forks", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-o", str(trace)]
    script = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    home = tmp_path / "home"
    home.mkdir()
    # With a proxy, a request for the outside world could be a connection to loopback.
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    command = [*ISOLATED, *script, *tracing, *command_line(inputs, masks_per_class=1)]
    result = subprocess.run(command, capture_output=True, text=True, env=environment | {"HOME": str(home)})
    require("timed out during startup" not in result.stderr, "a machine idle enough to start Ray under strace")
    assert result.returncode == 0, result.stderr
    assert len(open_run(inputs["out"]).sql("from explanations")) == 3

    lines = [line for line in trace.read_text().splitlines() if "sa_family=AF_INET" in line]
    assert sum(" bind(" in line for line in lines) >= 3
    assert sum(" connect(" in line for line in lines) >= 3
    assert [line for line in lines if not re.search(r'"((::ffff:)?127\.0\.0\.1|::1)"', line)] == []
    assert [line for line in lines if "htons(53)" in line] == []
    assert not (home / ".ray").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a Linux subreaper")
def test_short_fault_campaign():
    command = [sys.executable, "-m", "benchmarks.fault_campaign", "--kills", "3"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert result.returncode == 0, result.stdout + result.stderr
    assert "none lost, none twice, no process left" in result.stdout
