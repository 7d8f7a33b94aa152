"""What can be checked of the CUDA path with no GPU: torch's own switches, and stand-ins for its answers."""

import itertools
import subprocess
import sys
from unittest import mock

import pytest
import torch

from wherewhen_audit import AuditError
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.families.huggingface import locate_repository
from wherewhen_audit.models.precision import setting
from wherewhen_audit.models.scorer import running
from wherewhen_audit.models.speedups import tuning
from wherewhen_audit.pipeline.engine.work import trouble_of


def switches():
    cudnn = torch.backends.cudnn
    return [one.fp32_precision for one in (torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn)], cudnn.deterministic


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_a_model_runs_in_full_float32_whatever_the_user_has_set():
    cudnn = torch.backends.cudnn
    with (
        setting(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
        setting(cudnn.conv, "fp32_precision", "ieee"),
        setting(cudnn, "deterministic", True),
    ):
        before = switches()
        with running(torch.nn.Identity(), torch.device("cuda")):
            assert switches() == (["ieee"] * 3, True)
        assert switches() == before


@pytest.mark.parametrize("allowed", [False, True])
def test_a_forward_pass_may_use_the_older_switches(allowed):
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    with setting(matmul, "allow_tf32", allowed):
        before = switches()
        with running(torch.nn.Identity(), torch.device("cpu")):
            with cudnn.flags(enabled=False):
                assert not cudnn.enabled
            assert (cudnn.allow_tf32, matmul.allow_tf32, "tf32" in switches()[0]) == (False, False, False)
        assert (switches(), cudnn.allow_tf32, matmul.allow_tf32) == (before, True, allowed)


def with_gpu(monkeypatch, capability, archs, starts=True):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    answers = {"device_count": 1, "is_available": starts, "get_device_capability": capability, "get_arch_list": archs}
    for name, answer in (answers | {"get_device_name": "GPU"}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)


@pytest.mark.parametrize(
    ("capability", "starts", "words"),
    [
        ((7, 5), False, "driver is probably too old.*whl/cu126"),
        ((7, 0), True, "sm_70, and .* needs sm_75.*whl/cu126"),
        ((12, 0), True, "sm_120, and .* stops at sm_90.*whl/cu130"),
    ],
)
def test_a_gpu_that_the_build_cannot_use_is_named(monkeypatch, capability, starts, words):
    with_gpu(monkeypatch, capability, ["sm_75", "sm_90a"], starts)
    with pytest.raises(AuditError, match=words):
        choose_device("auto")
    assert choose_device("cpu").type == "cpu"


@pytest.mark.parametrize(("capability", "archs"), [((8, 9), ["sm_80", "sm_90"]), ((12, 0), ["sm_90", "compute_90"])])
def test_a_gpu_that_runs_an_earlier_ones_code_is_taken(monkeypatch, capability, archs):
    with_gpu(monkeypatch, capability, archs)
    assert choose_device("auto").type == "cuda"


@pytest.mark.parametrize("choice", ["quick", "takes_soft_slopes"])
def test_a_lack_of_memory_never_decides_how_masks_are_found(choice):
    class Cramped(torch.nn.Module):
        def forward(self, video):
            if video.requires_grad and next(gradients) == {"quick": 1, "takes_soft_slopes": 2}[choice]:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return video.relu().mean((2, 3, 4))

    gradients, video = itertools.count(), torch.rand(1, 3, 2, 8, 8)
    with mock.patch.object(tuning, "faster_precisions", return_value=[]):
        model = tuning.TunedModel(Cramped(), video)
        with pytest.raises(torch.OutOfMemoryError):
            getattr(model, choice)
        assert ("own copy" in model.quick.speed_ups, model.takes_soft_slopes) == (True, True)


@pytest.mark.parametrize("prefix", ["hf:", "--encoder "])
def test_offline_nothing_is_asked_of_the_hub(monkeypatch, prefix):
    asked = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **options: asked.append(options))
    with pytest.raises(AuditError, match="not in the cache, and WHEREWHEN_AUDIT_OFFLINE is set"):
        locate_repository("nobody/nothing", prefix)
    assert all(options["local_files_only"] for options in asked)


def test_a_command_starts_and_writes_as_on_windows(tmp_path):
    """There is no SIGHUP there, and a file is synced only through a descriptor that may write."""
    script = """
import fcntl, os, pathlib, signal
del signal.SIGHUP
def fsync(descriptor):
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(9, "Bad file descriptor")
os.fsync = fsync
from wherewhen_audit.storage.atomic import write_whole
from wherewhen_audit.cli.main import main
write_whole(pathlib.Path("file"), b"whole")
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "--version"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr, (tmp_path / "file").read_bytes()) == (0, "", b"whole")


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "out_of_memory"),
        ("GET was unable to find an engine to execute this computation", "out_of_memory"),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", "broken_device"),
    ],
)
def test_cudnn_errors_are_told_apart(message, kind):
    assert trouble_of(RuntimeError(message)).kind == kind
