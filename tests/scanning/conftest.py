import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

import wherewhen_audit as wa


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=128, num_hidden_layers=1, num_attention_heads=2, image_size=112, patch_size=112)
    Dinov2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def scan(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda data, **options: wa.scan(data, **{"out": "scan", "encoder": encoder} | options)
