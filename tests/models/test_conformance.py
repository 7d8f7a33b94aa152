"""The publishers' own logits for seeded weights, from files wrapped as they wrap them."""

import json
import runpy

import pytest
import torch

import wherewhen_audit as wa
from tests.models import published_files as files
from tests.models.small_transformers import official_key


@pytest.fixture(scope="module")
def seeded(shared):
    return runpy.run_path(str(shared / "conformance" / "seeded.py"))


@pytest.fixture
def assert_published_logits(shared, seeded):
    def check(spec, name):
        expected = json.loads((shared / "conformance" / f"{name}.json").read_text())["logits"]
        model = wa.load_model(spec)
        with torch.no_grad():
            found = model(seeded["clip"]())
        assert list(found) == list(expected)
        error = max(float((found[head][0] - torch.tensor(expected[head])).abs().max()) for head in expected)
        print(f"{model.card.family}: the largest error is {error:.1e}")
        assert error < 1e-3
        assert (model.num_frames, model.input_size) == (8, 224)

    return check


@pytest.mark.parametrize(
    ("name", "save", "file_name"),
    [
        ("epic55_tsm", files.save_epic55, files.EPIC55_FILE),
        ("epic100_tsm", files.save_epic100, "tsm_rgb.ckpt"),
        ("mit_tsm_ssv2", files.save_mit, "TSM_somethingv2_RGB_resnet50_shift8_blockres_avg_segment8_e45.pth"),
        ("mit_tsm_ssv2", files.save_mmaction2, "tsm_imagenet-pretrained-r50_8xb16-1x1x8-50e_sthv2-rgb.pth"),
    ],
)
@pytest.mark.slow
def test_tsm(tmp_path, seeded, assert_published_logits, name, save, file_name):
    path = save(tmp_path / file_name, seeded["weights"](name))
    assert_published_logits(path, name)
    path.unlink()


@pytest.mark.slow
def test_timesformer_in_both_layouts(tmp_path, shared, seeded, assert_published_logits):
    from transformers import TimesformerConfig

    weights = seeded["weights"]("timesformer_k400")
    config = "DATA:\n  NUM_FRAMES: 8\n  SAMPLING_RATE: 32\nTRAIN:\n  DATASET: kinetics\n"
    path = files.save_timesformer(tmp_path / "TimeSformer_divST_8x32_224_K400.pyth", weights, config)
    assert_published_logits(path, "timesformer_k400")
    path.unlink()

    keys = [line.split("\t")[0] for line in (shared / "conformance/hf_timesformer_k400.tsv").read_text().splitlines()]
    TimesformerConfig(num_labels=400).save_pretrained(tmp_path)
    torch.save({key: weights[official_key(key)] for key in keys}, tmp_path / "pytorch_model.bin")
    assert_published_logits(f"hf:{tmp_path}", "timesformer_k400")
    (tmp_path / "pytorch_model.bin").unlink()
