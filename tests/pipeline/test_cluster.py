"""`--address`, on Ray nodes on loopback whose GPUs are only declared."""

import os
import shutil
import socket
import subprocess

import numpy as np
import pytest
from ray._private import node, services

from testbed.loopback_cluster import add_gpu_node, loopback_cluster
from tests.pipeline.helpers import PATIENCE_SECONDS, audit, command_line, start, stored, using, wait_until
from wherewhen_audit import AuditError, open_run
from wherewhen_audit.pipeline.engine.ray.cluster import connected, start_patiently
from wherewhen_audit.pipeline.registry import run_folder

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
    ):
        assert run.rows(query) == embedded.rows(query) != []
    for clip_id in run.sql("from explanations").clip_id:
        here, there = run.masks(clip_id), embedded.masks(clip_id)
        assert np.abs(here.appearance - there.appearance).mean() <= MASK_TOLERANCE
        assert np.abs(here.motion - there.motion).mean() <= MASK_TOLERANCE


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
