import json
import sys
from importlib import invalidate_caches

import pytest
import torch
import torchvision
import transformers

import wherewhen_audit as wa
from tests.models.published_files import random_clips
from tests.models.small_transformers import small_network
from tests.models.test_transformers import edit_weights, logits_of
from tests.models.toy_project import colour_dataset
from tests.python.helpers import accuracy
from wherewhen_audit.datasets.video.resizing import resize_and_crop
from wherewhen_audit.models.families.torchvision_video import _architecture
from wherewhen_audit.models.given import Given, GivenForm
from wherewhen_audit.models.loading import load_source, locate_model
from wherewhen_audit.models.videos import as_video

SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def test_a_key_bias_that_some_releases_save_changes_nothing(tmp_path):
    small_network("videomae", 4).save_pretrained(tmp_path)
    expected = wa.load_model(f"hf:{tmp_path}")(random_clips(4))

    def with_biases(weights):
        return weights | {k.replace(".weight", ".bias"): v[0].clone() for k, v in weights.items() if "key.weight" in k}

    edit_weights(tmp_path, with_biases)
    torch.testing.assert_close(wa.load_model(f"hf:{tmp_path}")(random_clips(4)), expected)


@pytest.mark.parametrize(
    ("form", "channels", "mean", "std"),
    [
        ({}, [2, 1, 0], [0.1, 0.2, 0.3], [0.5, 0.6, 0.7]),
        ({"channels": "rgb"}, [0, 1, 2], [0.1, 0.2, 0.3], [0.5, 0.6, 0.7]),
        ({"mean": (0.6, 0.5, 0.2), "std": (0.2, 0.3, 0.4)}, [2, 1, 0], [0.6, 0.5, 0.2], [0.2, 0.3, 0.4]),
    ],
)
def test_the_ssv2_timesformer_gets_bgr_unless_options_say_otherwise(tmp_path, form, channels, mean, std):
    config = small_network("timesformer", 4).config
    config.id2label = {index: f"Moving something {index}" for index in range(174)}
    config.label2id = {name: index for index, name in config.id2label.items()}
    network = transformers.TimesformerForVideoClassification(config).eval()
    network.save_pretrained(tmp_path)
    processor = {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.6, 0.7]}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    model, video = load_source(locate_model(f"hf:{tmp_path}"), Given(form=GivenForm(**form))), random_clips(4)
    pixels = (video[:, channels] - torch.tensor(mean).view(3, 1, 1, 1)) / torch.tensor(std).view(3, 1, 1, 1)
    torch.testing.assert_close(model(video)["action"], logits_of(network, pixels), atol=1e-5, rtol=0)


def test_vivit_equals_its_own_processor_which_squashes_and_centres(tmp_path):
    config = transformers.VivitConfig(
        image_size=32, num_frames=4, tubelet_size=[2, 8, 8], initializer_range=0.3, **SMALL
    )
    network = transformers.VivitForVideoClassification(config).eval()
    processor = transformers.VivitImageProcessor(
        size={"height": 36, "width": 40}, crop_size={"height": 32, "width": 32}
    )
    for part in (network, processor):
        part.save_pretrained(tmp_path)
    frames = (torch.nn.functional.interpolate(torch.rand(4, 3, 3, 3), (50, 90), mode="bilinear") * 255).byte()
    pictures = [torchvision.transforms.functional.to_pil_image(frame) for frame in frames]
    model = wa.load_model(f"hf:{tmp_path}")
    video = as_video(
        torch.tensor([resize_and_crop(one, model.card.sampling).tolist() for one in pictures]).byte().numpy()
    )
    expected = network(**processor(pictures, return_tensors="pt")).logits
    assert (model.fit, model.resize) == ("squash", (36, 40))
    torch.testing.assert_close(model(video[None])["action"], expected, atol=0.02, rtol=0)


def test_xclip_takes_the_datasets_classes_as_prompts(tmp_path):
    letters = [*"abcdefghijklmnopqrstuvwxyz"]
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
    integration = {f"mit_{name}": value for name, value in SMALL.items()}
    config = transformers.XCLIPConfig(
        text_config=SMALL | {"vocab_size": len(tokens), "eos_token_id": len(tokens) - 1},
        vision_config=SMALL | integration | {"image_size": 32, "patch_size": 16, "num_frames": 4},
        projection_dim=16,
        prompt_num_attention_heads=2,
    )
    network = transformers.XCLIPModel(config).eval()
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "xclip")
    (tmp_path / "xclip/preprocessor_config.json").write_text('{"size": 32, "do_normalize": false}')

    video, names = random_clips(4), ["red", "a green thing"]
    expected = network(**tokenizer(names, padding=True, return_tensors="pt"), pixel_values=video.transpose(1, 2))
    found = wa.load_model(f"hf:{tmp_path}/xclip", class_names=names)(video)["action"]
    torch.testing.assert_close(found, expected.logits_per_video, atol=1e-5, rtol=0)
    run = wa.audit(
        f"hf:{tmp_path}/xclip", colour_dataset(tmp_path / "clips", 1), out=tmp_path / "run", masks_per_class=1
    )
    assert run.record.model.class_names == {"action": ["blue", "green", "red"]}
    assert run.rows("from coverage")[0]["explained"] == 3
    with pytest.raises(wa.AuditError, match="needs two or more"):
        wa.load_model(f"hf:{tmp_path}/xclip")


@pytest.mark.slow
@pytest.mark.parametrize("name", torchvision.models.list_models(torchvision.models.video))
def test_every_torchvision_model_is_told_by_its_keys(name):
    assert _architecture(torchvision.models.get_model(name).state_dict()) == name


def test_a_torchvision_checkpoint_gets_its_own_transforms(tmp_path):
    network = torchvision.models.video.mc3_18(num_classes=3).eval()
    torch.save(network.state_dict(), tmp_path / "mine.pth")
    frames = (
        torch.nn.functional.interpolate(torch.rand(2, 3, 9, 9), (240, 426), mode="bicubic").clamp(0, 1) * 255
    ).byte()
    model = wa.load_model(tmp_path / "mine.pth", num_frames=2)
    pictures = [
        resize_and_crop(torchvision.transforms.functional.to_pil_image(one), model.card.sampling) for one in frames
    ]
    video = as_video(torch.tensor([one.tolist() for one in pictures]).byte().numpy())
    with torch.no_grad():
        expected = network(torchvision.models.video.MC3_18_Weights.DEFAULT.transforms()(frames)[None])
        torch.testing.assert_close(
            model(video[None])["action"], expected, atol=0.01 * float(expected.abs().max()), rtol=0
        )
    with pytest.raises(wa.AuditError, match=r"download\.pytorch\.org/models/r3d_18"):
        wa.load_model("torchvision:r3d_18")


PLUGIN = """
from pathlib import Path
import pandas as pd
from testbed.colour_model import ColourModel

def read(root, annotations, split):
    return pd.DataFrame([{"path": path, "label": path.parent.name} for path in Path(root).rglob("*.mp4")])

def load(name):
    return ColourModel(gain=float(name))
"""


def test_another_package_adds_a_reader_and_a_family(tmp_path, monkeypatch):
    (tmp_path / "lab_plugin.py").write_text(PLUGIN)
    (info := tmp_path / "lab_plugin-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab-plugin\nVersion: 1.0\n")
    points = "[wherewhen_audit.readers]\nlab = lab_plugin:read\n[wherewhen_audit.models]\nlab = lab_plugin:load\n"
    (info / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    invalidate_caches()
    options = {"root": colour_dataset(tmp_path / "clips", 1), "out": tmp_path / "run", "masks_per_class": 0}
    assert accuracy(wa.audit("lab:5", "lab", **options)) == 1
    with pytest.raises(wa.AuditError, match="adds lab: models failed on 'big'"):
        wa.audit("lab:big", "lab", **options)
    del sys.modules["lab_plugin"]
