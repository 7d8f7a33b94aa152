"""`ray job submit`, on a cluster in a network namespace that has only loopback."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pipeline.helpers import PATIENCE_SECONDS, audit, command_line, require
from wherewhen_audit import open_run
from wherewhen_audit.pipeline.engine.ray.cluster import short_temp_folder
from wherewhen_audit.pipeline.inputs.config_file import build_config

# Every process ends with this script, which is the first of its own process namespace.
SCRIPT = """
ip link set lo up
ray start --head --num-cpus=1 --resources='{{"TPU": 0}}' --object-store-memory=80000000 --disable-usage-stats
submit() {{ ray job submit --address=http://127.0.0.1:8265 --working-dir=. -- "$@"; }}
submit {lasting}
submit {vanishing}
"""


@pytest.mark.parametrize(
    ("variables", "workers", "address"),
    [
        ({"RAY_ADDRESS": "127.0.0.1:6379"}, None, "127.0.0.1:6379"),
        ({"RAY_ADDRESS": "127.0.0.1:6379"}, 0, None),
        ({"RAY_ADDRESS": "http://127.0.0.1:8265"}, None, None),
        ({"RAY_JOB_CONFIG_JSON_ENV_VAR": "{}"}, 2, "auto"),
    ],
)
def test_the_address_follows_the_environment(monkeypatch, variables, workers, address):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert build_config(None, {"dataset": "epic", "workers": workers}).address == address


@pytest.mark.slow
def test_a_submitted_run_equals_one_made_here_and_keeps_its_output(inputs, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    require(shutil.which("ip") and subprocess.run([*isolated, "true"]).returncode == 0, "ip, and namespaces")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")  # with this in HOME, Ray asks no cloud for metadata
    job = inputs | {"model": "odd_models.py:plain", "workers": 1, "masks_per_class": 1}
    commands = {
        name: shlex.join(command_line(job, out=out)) for name, out in (("lasting", job["out"]), ("vanishing", "run"))
    }
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RAY_TMPDIR": (temp_folder := short_temp_folder()),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": "0" * 64,
        "no_proxy": "127.0.0.1",
    }
    words = [*isolated, "bash", "-c", SCRIPT.format(**commands)]
    done = subprocess.run(
        words, cwd=tmp_path / "code", env=environment, capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    shutil.rmtree(temp_folder)
    assert "in a Ray job's working folder" in done.stdout, done.stdout + done.stderr
    submitted, here = open_run(inputs["out"]), audit(inputs, out=str(tmp_path / "here"), masks_per_class=1)
    assert submitted.record.invocations[-1].options["address"].startswith("127.0.0.1:")
    for view in ("logits order by all", "class_verdicts", "explanations", "coverage"):
        assert submitted.rows(f"from {view}") == here.rows(f"from {view}")
