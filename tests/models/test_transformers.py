import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import wherewhen_audit as wa
from tests.models.published_files import normalised, random_clips, save_timesformer
from tests.models.small_transformers import SIZE, official_key, save_small, small_network
from wherewhen_audit.models.fingerprint import attributes_sha256


def logits_of(network, video):
    return network(video.transpose(1, 2)).logits


def edit_weights(folder, change):
    path = folder / "model.safetensors"
    save_file(change(load_file(path)), path, metadata={"format": "pt"})


@pytest.mark.parametrize(("model_type", "frames"), [("timesformer", 8), ("videomae", 16), ("vjepa2", 32)])
def test_logits_equal_those_of_the_models_own_processor(tmp_path, model_type, frames):
    network, processor = save_small(tmp_path, model_type, frames)
    pixels = (random_clips(frames, 36, clips=1) * 255).to(torch.uint8)
    expected = network(**processor(list(pixels.transpose(1, 2)), return_tensors="pt")).logits

    model = wa.load_model(f"hf:{tmp_path}")

    assert (model.num_frames, model.resize, model.input_size) == (frames, 36, SIZE)
    assert model.class_names == {"action": ["stir", "chop", "wash"]}
    assert model.notes == ()
    video = pixels[..., 2:-2, 2:-2] / 255
    torch.testing.assert_close(model(video)["action"], expected, atol=1e-4, rtol=0)
    masks = wa.explain(model, video)
    assert masks.appearance.shape == (1, frames, SIZE, SIZE)
    assert masks.appearance.std() > 0


@pytest.mark.parametrize(
    ("file_name", "contents", "mean", "std", "resize"),
    [
        ("preprocessor_config.json", {"size": 32, "image_mean": [0.5] * 3, "image_std": [0.4] * 3}, 0.5, 0.4, 32),
        ("processor_config.json", {"video_processor": {"image_mean": 0.1, "image_std": 0.7}}, 0.1, 0.7, 32),
        (
            "preprocessor_config.json",
            {"do_rescale": False, "image_mean": [51] * 3, "image_std": [102] * 3},
            0.2,
            0.4,
            32,
        ),
        ("preprocessor_config.json", {"do_normalize": False, "size": 256, "crop_size": 128}, 0.0, 1.0, 64),
        ("unrelated.json", {}, 0.45, 0.225, 32),
    ],
)
def test_processor_files_of_every_age(tmp_path, file_name, contents, mean, std, resize):
    network = small_network("timesformer", 4)
    network.save_pretrained(tmp_path)
    (tmp_path / file_name).write_text(json.dumps(contents))
    model, video = wa.load_model(f"hf:{tmp_path}"), random_clips(4)
    torch.testing.assert_close(model(video)["action"], logits_of(network, (video - mean) / std), atol=1e-4, rtol=0)
    assert model.resize == resize
    assert any("Assuming mean" in note for note in model.notes) == (not contents)


def test_videomae_keeps_its_published_attention_biases(tmp_path):
    network = small_network("videomae", 4)
    for name, parameter in network.named_parameters():
        if name.endswith("key.bias"):
            parameter.data.zero_()
    network.save_pretrained(tmp_path)
    edit_weights(
        tmp_path,
        lambda weights: {
            key.replace("query.bias", "q_bias").replace("value.bias", "v_bias"): value
            for key, value in weights.items()
            if not key.endswith("key.bias")
        },
    )
    video = random_clips(4)
    found = wa.load_model(f"hf:{tmp_path}")(video)["action"]
    torch.testing.assert_close(found, logits_of(network, normalised(video)), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: {k: v for k, v in weights.items() if "time_emb" not in k}, r"1 missing \(.*time_embeddings"),
        (lambda weights: weights | {"adapter.weight": torch.ones(2)}, r"1 unexpected \(adapter.weight"),
        (lambda weights: weights | {"classifier.bias": torch.ones(9)}, r"1 misshapen \(classifier.bias"),
        (lambda weights: {k: v for k, v in weights.items() if "classifier" not in k}, "Give a fine-tuned model"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, change, message):
    save_small(tmp_path, "timesformer")
    edit_weights(tmp_path, change)
    with pytest.raises(wa.AuditError, match=message):
        wa.load_model(f"hf:{tmp_path}")


def test_another_frame_count_is_refused_instead_of_stretching_the_embeddings(tmp_path):
    save_small(tmp_path, "timesformer")
    with pytest.raises(wa.AuditError, match="built for --num-frames 8, not 16"):
        wa.load_model(f"hf:{tmp_path}", num_frames=16)


def test_a_folder_of_something_else_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(wa.AuditError, match="holds a 'bert' model"):
        wa.load_model(f"hf:{tmp_path}")


@pytest.mark.parametrize(
    ("config", "channels", "rule", "stride"),
    [
        ("TRAIN:\n  DATASET: kinetics\nDATA:\n  SAMPLING_RATE: 32", [0, 1, 2], "dense_from_start", 32),
        ("TRAIN:\n  DATASET: Ssv2", [2, 1, 0], "timesformer_segments", None),
        ("", [0, 1, 2], "segment_centres", None),
    ],
)
def test_official_timesformer_follows_its_training_loader(tmp_path, config, channels, rule, stride):
    network = small_network("timesformer", 16)
    weights = {official_key(key): value for key, value in network.state_dict().items()}
    model, video = wa.load_model(save_timesformer(tmp_path / "checkpoint.pyth", weights, config)), random_clips(16)
    expected = logits_of(network, (video[:, channels] - 0.45) / 0.225)
    torch.testing.assert_close(model(video)["action"], expected, atol=1e-4, rtol=0)
    assert (model.num_frames, model.input_size, model.frame_rule, model.frame_stride) == (16, SIZE, rule, stride)


def test_a_hub_id_loads_from_the_cache_without_a_network(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository, revision = tmp_path / "models--lab--small", "0" * 40
    save_small(repository / "snapshots" / revision, "videomae", frames=4)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(revision)
    assert wa.load_model("hf:lab/small").num_frames == 4
    monkeypatch.delenv("WHEREWHEN_AUDIT_OFFLINE")  # the Hub's own client stays offline
    with pytest.raises(wa.AuditError, match=r"Hub did not give it.*hf:FOLDER"):
        wa.load_model("hf:lab/other")


@pytest.mark.slow
def test_a_run_goes_on_with_the_revision_that_it_began_with(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    (repository := tmp_path / "models--lab--small").joinpath("refs").mkdir(parents=True)
    clips = [torch.rand(3, 4, SIZE, SIZE) for _ in range(2)]
    for limit, revision in enumerate(["0" * 40, "1" * 40], 1):
        save_small(repository / "snapshots" / revision, "videomae", frames=4 * limit)
        (repository / "refs" / "main").write_text(revision)
        run = wa.audit("hf:lab/small", clips, out=tmp_path / "run", masks_per_class=0, limit=limit)
        assert (run.record.model.revision, run.rows("from coverage")[0]["screened"]) == ("0" * 40, limit)
    assert [wa.load_model(f"hf:lab/small{end}").num_frames for end in ("", f"@{'0' * 40}")] == [8, 4]


def test_a_models_hash_is_the_one_that_stored_runs_hold(tmp_path):
    """Release 4ecd8ae hashed the network inside two wrappers, and the outer one held the mean and the std."""
    save_small(tmp_path, "timesformer")
    model = wa.load_model(f"hf:{tmp_path}")
    released = nn.ModuleDict({"network": nn.ModuleDict({"network": model.network.network})})
    for name in ("mean", "std"):
        released.register_buffer(name, getattr(model.network, name))
    assert model.card.weights_sha256 == attributes_sha256(released)
    assert attributes_sha256(model) == attributes_sha256(
        nn.ModuleDict({"network": released})
    )  # as a factory returns it
