"""What can be checked of the CUDA path with no GPU: torch's own switches, and stand-ins for its answers."""

import pytest
import torch

from wherewhen_audit import AuditError
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.precision import setting
from wherewhen_audit.models.scorer import running
from wherewhen_audit.pipeline.work import _trouble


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


@pytest.mark.parametrize(
    ("starts", "words"), [(False, "driver is probably too old"), (True, "sm_70, and .* needs sm_75")]
)
def test_a_gpu_that_the_build_cannot_use_is_named(monkeypatch, starts, words):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    answers = {"device_count": 1, "is_available": starts, "get_device_capability": (7, 0), "get_device_name": "V100"}
    for name, answer in (answers | {"get_arch_list": ["sm_75", "sm_90a", "compute_120"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    with pytest.raises(AuditError, match=f"{words}.*whl/cu126"):
        choose_device("auto")
    assert choose_device("cpu").type == "cpu"


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "out_of_memory"),
        ("GET was unable to find an engine to execute this computation", "out_of_memory"),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", "broken_device"),
    ],
)
def test_cudnn_errors_are_told_apart(message, kind):
    assert _trouble(RuntimeError(message)).kind == kind
