"""A job's limits, and errors that come from variables."""

import os
from pathlib import Path

import pytest
import torch

import wherewhen_audit as wa
from testbed.stored_runs import make_clips, store_run
from tests.pipeline.helpers import audit
from wherewhen_audit import api
from wherewhen_audit.storage import remote
from wherewhen_audit.storage.downloads import fetch


def test_queries_keep_to_the_jobs_memory_and_cores(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    run = wa.open_run(store_run(tmp_path, make_clips({"a": 1}), {"action": ["a", "b"]}).location)
    [found] = run.rows("select current_setting('memory_limit') as memory, current_setting('threads') as threads")
    assert found == {"memory": "400.0 MiB", "threads": 1}
    with pytest.raises(wa.AuditError, match="SLURM_MEM_PER_NODE"):
        run.rows("select list(range) from range(200000000)")


@pytest.mark.parametrize(
    ("name", "value", "options"),
    [
        ("EPIC_KITCHENS_ROOT", "gone", {"dataset": "epic", "annotations": None}),
        pytest.param(
            *("CUDA_VISIBLE_DEVICES", "", {"device": "cuda"}),
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="the GPUs are already counted"),
        ),
        pytest.param("RAY_TMPDIR", os.devnull, {"workers": 1}, marks=pytest.mark.slow),
        pytest.param("RAY_ADDRESS", "no port", {"workers": 1}, marks=pytest.mark.slow),
    ],
)
def test_an_error_names_the_variable_that_it_comes_from(inputs, monkeypatch, name, value, options):
    monkeypatch.setenv(name, value)
    with pytest.raises(wa.AuditError, match=rf"{name} (is|names|')|sets .*{name}"):
        api.run(api.read_config(None, inputs | options))


def test_so_do_a_cache_and_s3_and_no_value_is_shown(monkeypatch):
    def refuse(_):
        raise OSError("denied")

    monkeypatch.delenv("WHEREWHEN_AUDIT_CACHE", raising=False)
    monkeypatch.delenv("WHEREWHEN_AUDIT_OFFLINE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    with pytest.raises(wa.AuditError, match="XDG_CACHE_HOME"):
        fetch("http://127.0.0.1/never-asked")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hidden")
    monkeypatch.setattr(remote, "PAUSES_SECONDS", ())
    with pytest.raises(OSError, match=r"AWS_SECRET_ACCESS_KEY.* denied") as error:
        remote.retried(refuse)
    assert "hidden" not in str(error.value)


@pytest.mark.slow
def test_ray_keeps_its_logs_in_a_folder_of_any_length(inputs, tmp_path, monkeypatch):
    logs = tmp_path / ("long" * 30)
    monkeypatch.setenv("RAY_TMPDIR", str(logs))
    assert audit(inputs, workers=1, limit=3, skip_cues=True).rows("from coverage")[0]["screened"] == 3
    assert list(Path(logs).glob("ray/session_*/logs/raylet.out"))
