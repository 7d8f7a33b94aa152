"""`--address`, on Ray nodes on loopback whose GPUs are only declared."""

import os
import shutil
import socket
import subprocess
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import ray
from ray._private import node, services

from testbed.loopback_cluster import add_gpu_node, loopback_cluster
from tests.pipeline.helpers import PATIENCE_SECONDS, audit, command_line, start, stored, using, wait_until
from wherewhen_audit import AuditError, open_run
from wherewhen_audit.pipeline.engine.ray import cluster as private_ray
from wherewhen_audit.pipeline.engine.ray.cluster import connected, start_patiently
from wherewhen_audit.pipeline.engine.ray.errand import run_on_a_worker
from wherewhen_audit.pipeline.engine.ray.pool import Pool
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.inputs.prepare import prepare_inputs
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.schemas.config import RunConfig

MASK_TOLERANCE = 0.01  # the mean difference of a clip's mask values; batches are formed differently


@pytest.mark.slow
def test_a_changing_cluster_gives_the_embedded_results(inputs, tmp_path, monkeypatch):
    gate = tmp_path / "gate"
    monkeypatch.setenv("GATE", str(gate))
    inputs = using(inputs, "gated") | {"masks_per_class": 3}
    embedded = audit(inputs, workers=1, out=str(tmp_path / "embedded"))

    del inputs["workers"]
    folder = run_folder(inputs["out"])
    gate.write_text("20")
    with loopback_cluster(gpu_nodes=3) as cluster:
        command = command_line(inputs, address=cluster.address, batch_size=2)
        refused = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"RAY_AUTH_TOKEN": "other"})
        assert refused.returncode == 2
        assert "RAY_AUTH_TOKEN" in refused.stderr
        with start(command) as driver:
            try:
                wait_until(lambda: driver.poll() is not None or len(gated_workers(gate)) == 3)
                shutil.rmtree(tmp_path / "code")  # the node that joins gets the model's code from the driver
                cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
                add_gpu_node(cluster)
                wait_until(lambda: driver.poll() is not None or len(gated_workers(gate)) == 4)
                gate.unlink()
                errors = driver.communicate(timeout=PATIENCE_SECONDS)[1]
            finally:
                driver.kill()
    assert driver.returncode == 0, errors
    assert gated_workers(gate) == ["0"] * 4  # each was given its node's GPU

    run = open_run(folder.location)
    assert len(stored(folder, "screen")) == 36
    assert run.rows("from failures") == []
    for query in (
        "select clip_id, predicted from predictions",
        "select class_name, verdict, round(appearance_reliance, 3) from class_verdicts",
        "select clip_id, keep from explanations",
        "select cue_id, clip_id, edited_answer, control_answer from cue_trials",  # the lost node held cached frames
    ):
        assert run.rows(query) == embedded.rows(query) != []
    for clip_id in run.sql("from explanations").clip_id:
        here, there = run.masks(clip_id), embedded.masks(clip_id)
        assert np.abs(here.appearance - there.appearance).mean() <= MASK_TOLERANCE
        assert np.abs(here.motion - there.motion).mean() <= MASK_TOLERANCE


@pytest.mark.slow
def test_workers_spread_over_the_gpus_and_no_other_process_sees_one(inputs, monkeypatch):
    def seen(*_):
        return os.environ.get("CUDA_VISIBLE_DEVICES")

    def host(on_gpu):
        return lambda threads: SimpleNamespace(device_name=f"GPU {seen()}", pass_seconds=0, fitting_batch_size=None)

    monkeypatch.setattr(private_ray, "visible_gpus", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    config = RunConfig(**inputs | {"workers": 2, "gpus_per_worker": 0.5})
    with connected(None, "auto"):
        pool = Pool(config, host, print)
        pool.tend(2)
        for member in pool.loading().values():
            pool.greet(member)
        assert pool.devices == {"GPU 5": 1, "GPU 7": 1}
        assert ray.get(ray.remote(**pool.without_gpus)(seen).remote()) == ""
        pool.close()
        recipe = prepare_inputs(config, run_folder(config.out), Live()).recipe
        pid, gpu = run_on_a_worker(lambda model, device: (os.getpid(), seen()), recipe, config)
        assert (pid != os.getpid(), gpu in ("5", "7")) == (True, True)
        wait_until(lambda: not psutil.pid_exists(pid))
    with connected(None, "cuda:1"):
        assert (ray.cluster_resources()["GPU"], ray.get(ray.remote(num_gpus=1)(seen).remote())) == (1, "7")


def gated_workers(gate):
    return [file.read_text() for file in gate.parent.glob("gate.*")]


def test_a_failed_start_is_cleared_up_and_tried_again():
    started = []

    def start_node():
        started.append(subprocess.Popen(["sleep", "600"]))
        raise RuntimeError("too slow")

    with pytest.raises(AuditError, match=r"did not start in 3 attempts.*too slow"):
        start_patiently(start_node)
    assert [process.wait(PATIENCE_SECONDS) for process in started] == [-9] * 3


def test_an_address_with_no_cluster_is_refused():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(AuditError, match="No Ray cluster answers"), connected(address):
            pass
    with pytest.raises(AuditError, match="HOST:PORT"), connected("127.0.0.1"):
        pass


@pytest.mark.parametrize("change", ["no api server switch", "public address"])
def test_a_ray_that_cannot_be_kept_private_is_not_started(change, monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    if change == "public address":
        monkeypatch.setattr(services, "get_node_ip_address", lambda: "a public address")
    else:
        monkeypatch.delattr(node.Node, "start_api_server")
    with pytest.raises(AuditError, match="cannot be kept private"), connected(None):
        pass
