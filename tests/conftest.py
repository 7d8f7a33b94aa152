import os
import tempfile
from pathlib import Path

import pytest
from huggingface_hub import constants

os.environ["WHEREWHEN_AUDIT_OFFLINE"] = "1"  # tests of downloads unset it, and name a server of their own
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for tests that import ONNX Runtime themselves
# So that no test depends on which pretrained networks this machine has. The fixture `pretrained` gives them back.
_NO_MODELS = tempfile.TemporaryDirectory()
HUB_CACHE = os.environ.setdefault("REAL_HF_HUB_CACHE", constants.HF_HUB_CACHE)
os.environ["HF_HUB_CACHE"] = constants.HF_HUB_CACHE = _NO_MODELS.name


@pytest.fixture(scope="session")
def shared():
    """Published data that the project may not redistribute, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "real").is_dir():
        pytest.skip(f"needs the published data in {folder}")
    return folder


@pytest.fixture
def pretrained(monkeypatch):
    """The real networks, which are downloaded once."""
    monkeypatch.delenv("WHEREWHEN_AUDIT_OFFLINE")
    monkeypatch.setenv("HF_HUB_CACHE", HUB_CACHE)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", HUB_CACHE)


def untrained_dinov2(folder, **sizes):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(**sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    sizes = {"hidden_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 112, "patch_size": 112}
    return untrained_dinov2(tmp_path_factory.mktemp("encoder"), **sizes)


@pytest.fixture(scope="session")
def untrained_segmenter(tmp_path_factory):
    sizes = {"hidden_size": 384, "num_hidden_layers": 10, "num_attention_heads": 6, "mlp_ratio": 1, "image_size": 56}
    return untrained_dinov2(tmp_path_factory.mktemp("segmenter"), **sizes)
