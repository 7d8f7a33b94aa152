"""The logic of configs/slurm.sbatch, with stand-ins for SLURM, Ray and the audit that note how they were called."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.pipeline.helpers import PATIENCE_SECONDS, start, wait_until
from wherewhen_audit.pipeline.inputs.config_file import build_config

CONFIGS = Path(__file__).parents[2] / "configs"
NOTE_CALL = 'echo "${0##*/} $*" >> "$CALLS"'
DRIVER = f"trap 'sleep 0.3; exit 143' TERM; {NOTE_CALL}; while true; do sleep 0.05; done"
CONTROL = f'{NOTE_CALL}; [ -e "$CALLS.preempted" ] && echo PreemptTime=2026 || echo PreemptTime=None'
# A step that SLURM has sent SIGTERM ends with 143.
STEP = f'{NOTE_CALL}; [ "$1" = --overlap ] || exit; while [ ! -e "$CALLS.preempted" ]; do sleep 0.05; done; exit 143'


@pytest.mark.parametrize(("sent", "requeues"), [(signal.SIGUSR1, 1), (signal.SIGTERM, 0), (None, 1)])
def test_the_job_stops_its_driver_and_requeues_unless_it_was_cancelled(tmp_path, sent, requeues):
    for name, body in {"srun": STEP, "ray": NOTE_CALL, "scontrol": CONTROL, "wherewhen-audit": DRIVER}.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    calls = tmp_path / "calls"
    calls.touch()
    environment = {"PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}", "CALLS": str(calls)}
    environment |= {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "3", "SLURM_CPUS_PER_TASK": "8", "SLURMD_NODENAME": "a"}
    with start(["bash", CONFIGS / "slurm.sbatch", "--dataset", "epic100"], env=environment) as job:
        wait_until(lambda: job.poll() is not None or "wherewhen-audit run" in calls.read_text())
        job.send_signal(sent) if sent else (tmp_path / "calls.preempted").touch()
        try:
            code = job.wait(PATIENCE_SECONDS)
        finally:
            (tmp_path / "calls.preempted").touch()
    assert code == 143
    assert "--temp-dir=/tmp/ww-7" in calls.read_text()
    assert " --device=cuda --dataset epic100" in calls.read_text()
    assert "--nodes=2 --ntasks=2 --exclude=a" in calls.read_text()
    assert calls.read_text().count("scontrol requeue 7") == requeues


def test_the_cluster_config_is_valid():
    assert build_config(CONFIGS / "cluster.toml", {}).address == "auto"
