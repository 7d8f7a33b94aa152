"""Videos and the run on a real S3 server: SeaweedFS, on loopback."""

import itertools
import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pyarrow.fs as pafs
import pytest
from typer.testing import CliRunner

from testbed.videos import frame_numbers, write_numbered_frames
from tests.pipeline import flaky_proxy as flaky
from tests.pipeline.helpers import Recorder, audit, failures, require, stored, wait_until
from wherewhen_audit.cli.main import app
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.datasets.video.frame_index import frame_index
from wherewhen_audit.pipeline.engine.ray.cluster import connected
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.storage import remote

pytestmark = pytest.mark.slow


@pytest.fixture
def inputs(inputs):
    return inputs | {"workers": 1}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def takes_a_write(s3):
    """The server listens before its storage is ready."""
    try:
        s3.create_dir("audits")
        with s3.open_output_stream("audits/probe") as stream:
            stream.write(b"probe")
    except OSError:
        return False
    return True


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    require(shutil.which("weed"), "SeaweedFS's `weed` on the PATH")
    names = [f"{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    user = {"name": "test", "credentials": [{"accessKey": "key", "secretKey": "secret"}], "actions": ["Admin"]}
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [user]}))
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    variables = {"ENDPOINT_URL": endpoint, "ENDPOINT_URL_S3": endpoint, "REGION": "us-east-1"}
    variables |= {"ACCESS_KEY_ID": "key", "SECRET_ACCESS_KEY": "secret", "EC2_METADATA_DISABLED": "true"}
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "weed").mkdir()
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", f"-dir={tmp_path}/weed", f"-s3.config={tmp_path}/s3.json"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=16", "-volume.max=32"]
    command += ["-master.peers=none", "-volume.minFreeSpace=0"]
    command += [f"-filer.localSocket={tmp_path}/f", f"-s3.localSocket={tmp_path}/s"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    log = tmp_path / "weed.log"
    with log.open("w") as output, subprocess.Popen(command, cwd=tmp_path, stdout=output, stderr=output) as server:

        def is_listening():
            assert server.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

        try:
            wait_until(is_listening)
            s3 = pafs.S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True)
            wait_until(lambda: takes_a_write(s3))
            yield s3
        finally:
            server.kill()


class Interrupter(Recorder):
    def advance(self, clips, failed):
        super().advance(clips, failed)
        if self.clips == clips:
            raise KeyboardInterrupt


def test_a_run_on_s3_resumes_and_is_read_there(inputs, bucket, tmp_path):
    pafs.copy_files(
        str(Path(inputs["annotations"]).parent), "audits/videos", destination_filesystem=bucket, use_threads=False
    )
    shutil.rmtree(Path(inputs["annotations"]).parent)
    inputs |= {"annotations": "s3://audits/videos/clips-36.csv", "out": "s3://audits/run"}
    inputs |= {"masks_per_class": 1, "batch_size": 2}
    with connected(None):
        with pytest.raises(KeyboardInterrupt):
            audit(inputs, Interrupter(), limit=18)
        before = stored(run_folder(inputs["out"]), "screen")
        assert before
        run = audit(inputs)
    rows = stored(run.folder, "screen")
    assert set(before) < set(rows)
    assert len(rows) == len(run.sql("from predictions where label = predicted")) == 36
    assert len(run.folder.list_files("screen")) == 1
    assert run.folder.list_files("claims") == []
    assert "httpfs" not in set(run.sql("from duckdb_extensions() where loaded").extension_name)

    def printed(*arguments):
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "36 of 36 clips" in printed("status", inputs["out"])
    assert printed("sql", inputs["out"], "select count(*) as n from explanations", "--format=csv").split() == ["n", "3"]
    printed("report", inputs["out"], "--out", str(tmp_path / "report.html"))
    assert "green" in (tmp_path / "report.html").read_text()


def test_failed_requests_cost_no_clip_and_a_tar_is_indexed_once(inputs, bucket, tmp_path, monkeypatch):
    write_numbered_frames(tmp_path / "videos/frames.tar", range(250))
    pafs.copy_files(str(tmp_path / "videos"), "audits/videos", destination_filesystem=bucket, use_threads=False)
    inputs |= {"annotations": "s3://audits/videos/clips-36.csv", "workers": 0}
    with flaky.flaky_proxy(int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2])) as proxy:
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("WHEREWHEN_AUDIT_CACHE", str(tmp_path / "cache"))
        remote.connect("s3://audits", anew=True)

        proxy.fails = lambda number, path: number % 10 == 0
        assert len(audit(inputs).sql("from predictions where label = predicted")) == 36
        assert proxy.requests > 100

        monkeypatch.setattr(remote, "PAUSES_SECONDS", (0.0,))
        monkeypatch.setattr(flaky, "_FAULTS", itertools.repeat((400, "ExpiredToken")))
        inputs["out"], proxy.fails = str(tmp_path / "second"), lambda number, path: path.endswith("red/0.mp4")
        assert failures(audit(inputs)) == {"red-0": "unreachable"}
        proxy.fails = lambda number, path: False
        assert failures(audit(inputs)) == {}

        clip = Clip(
            "clip", "s3://audits/videos/frames.tar", "group", first_frame=9, last_frame=16, frames_per_second=60
        )
        for most_requests in (20, 12):  # with the indexing, and as another process
            frame_index.cache_clear()
            proxy.requests = 0
            assert frame_numbers(decode_clip(clip, Sampling(8, 48, 48)).frames) == list(range(9, 17))
            assert proxy.requests <= most_requests
