import os
import pickle

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import wherewhen_audit as wa
from tests.models import published_files as files
from tests.models.published_files import MitTsm, normalised, random_clips


@pytest.fixture(scope="module")
def small():
    return MitTsm()


def assert_same_logits(model, reference, frames, std=files.IMAGENET_STD):
    video = random_clips(frames)
    with torch.no_grad():
        found = torch.cat(list(model(video).values()), 1)
    torch.testing.assert_close(found, reference(normalised(video, std=std)), atol=1e-4, rtol=1e-4)
    assert model.num_frames == frames


@pytest.mark.parametrize(
    ("depth", "frames", "divisor", "place"),
    [(18, 32, 4, "blockres"), (18, 8, 8, "block"), (50, 16, 8, "blockres"), (101, 8, 8, "blockres")],
)
def test_mit_settings_come_from_the_keys_and_the_file_name(tmp_path, depth, frames, divisor, place):
    reference = MitTsm(depth, frames=frames, divisor=divisor, place=place)
    name = f"TSM_mine_RGB_resnet{depth}_shift{divisor}_{place}_avg_segment{frames}_e50.pth"
    assert_same_logits(wa.load_model(files.save_mit(tmp_path / name, reference.state_dict())), reference, frames)


def test_mit_training_leaves_the_settings_in_the_folder_name(tmp_path, small):
    folder = tmp_path / "TSM_mine_RGB_resnet18_shift8_blockres_avg_segment16_e50_dense"
    folder.mkdir()
    model = wa.load_model(files.save_mit(folder / "ckpt.best.pth.tar", small.state_dict()))
    assert (model.num_frames, model.frame_rule, model.frame_stride) == (16, "dense_centred", 4)


def test_what_a_bare_state_dict_does_not_say_is_assumed_aloud(tmp_path, small):
    weights = {key: value for key, value in small.state_dict().items() if "num_batches" not in key}
    torch.save(weights, tmp_path / "weights.pt")
    assumed = wa.load_model(tmp_path / "weights.pt")
    assert_same_logits(assumed, small, 8)
    assert "Assuming --num-frames 8 --resize 256 --input-size 224" in assumed.notes[0]
    given = wa.load_model(tmp_path / "weights.pt", 4, 128, 112, list("abcde"))
    assert (given.num_frames, given.resize, given.input_size, given.notes) == (4, 128, 112, ())
    assert given.class_names == {"action": list("abcde")}


def test_self_trained_epic100_settings_are_read_out_of_omegaconf_objects(tmp_path):
    reference = MitTsm(classes=397, frames=16)
    with files.foreign_classes("omegaconf_nodes", "DictConfig", "ListConfig", "AnyNode") as omegaconf:

        def node(value):
            if isinstance(value, dict):
                return files.instance(omegaconf.DictConfig, _content={key: node(item) for key, item in value.items()})
            if isinstance(value, list):
                return files.instance(omegaconf.ListConfig, _content=[node(item) for item in value])
            return files.instance(omegaconf.AnyNode, _val=value)

        settings = node(files.epic100_settings(frames=16, std=files.IMAGENET_STD))
        path = files.save_epic100(tmp_path / "last.ckpt", reference.state_dict(), settings)
    model = wa.load_model(path)
    assert_same_logits(model, reference, 16)
    assert model.card.class_counts == {"verb": 97, "noun": 300}


def test_mmaction2_settings_are_read_out_of_its_config_text(tmp_path):
    reference = MitTsm(frames=16)
    config = "model = dict(backbone=dict(num_segments=16), data_preprocessor=dict(std=[\n 51.0,\n 51.0,\n 102.0,\n]))"
    model = wa.load_model(files.save_mmaction2(tmp_path / "epoch_50.pth", reference.state_dict(), config))
    assert_same_logits(model, reference, 16, std=(0.2, 0.2, 0.4))


@pytest.mark.parametrize(
    ("removed", "added", "message"),
    [
        ("base_model.layer2.0.bn1.running_var", {}, r"1 missing \(backbone.layer2.0.bn1.running_var"),
        ("new_fc.bias", {}, r"1 missing \(fc.bias"),
        (None, {"base_model.layer2.0.nl.g.weight": torch.ones(1)}, r"1 unexpected \(backbone.layer2.0.nl.g.weight"),
        (None, {"base_model.fc.bias": torch.ones(5)}, r"1 unexpected \(base_model.fc.bias"),
        (None, {"base_model.bn1.bias": torch.ones(3)}, r"1 misshapen \(backbone.bn1.bias"),
        (None, {"base_model.conv1.weight": torch.ones(64, 10, 7, 7)}, "10 channels"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, small, removed, added, message):
    weights = {key: value for key, value in small.state_dict().items() if key != removed} | added
    with pytest.raises(wa.AuditError, match=message):
        wa.load_model(files.save_mit(tmp_path / "edited.pth", weights))


@pytest.mark.parametrize("is_zip", [True, False])
def test_pickled_calls_are_not_made(tmp_path, small, is_zip):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    contents = {"state_dict": small.state_dict(), "args": MakesFolder()}
    torch.save(contents, tmp_path / "model.pth", _use_new_zipfile_serialization=is_zip)
    assert_same_logits(wa.load_model(tmp_path / "model.pth"), small, 8)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("<!DOCTYPE html>"), "download it again"),
        (lambda path: path.write_bytes(b""), "download it again"),
        (lambda path: path.write_bytes(pickle.dumps({"a": 1})), "cannot be read as a PyTorch checkpoint"),
        (lambda path: (torch.save(torch.ones(9999), path), os.truncate(path, 9999)), "download it again"),
        (lambda path: torch.save(nn.Linear(2, 2), path), "whole pickled model is never run"),
        (lambda path: torch.save(nn.Linear(2, 2).state_dict(), path), "not a TSM or TimeSformer.*FILE.py:FACTORY"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: None, "does not exist"),
    ],
)
def test_other_files_get_a_remedy(tmp_path, write, message):
    write(tmp_path / "model.pth")
    with pytest.raises(wa.AuditError, match=message):
        wa.load_model(tmp_path / "model.pth")


def test_a_misspelt_published_name_gets_the_near_one():
    with pytest.raises(wa.AuditError, match="Did you mean epic100-tsm"):
        wa.load_model("epic100_tsm")


def test_a_safetensors_file_is_a_checkpoint_too(tmp_path, small):
    save_file(small.state_dict(), tmp_path / "tsm.safetensors")
    assert_same_logits(wa.load_model(tmp_path / "tsm.safetensors"), small, 8)


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        (
            "dict(type='DenseSampleFrames', clip_len=1, num_clips=4), dict(type='Resize', scale=(-1, 128)), "
            "dict(type='CenterCrop', crop_size=112)",
            (4, "dense_centred", 16, 128, 112, "crop"),
        ),
        (
            "dict(type='DecordInit', **backend), dict(type='SampleFrames', clip_len=4, frame_interval=3), "
            "dict(type='Resize', scale=(64, 48), keep_ratio=False)",
            (4, "dense_centred", 3, (48, 64), (48, 64), "squash"),
        ),
    ],
)
def test_mmaction2s_test_pipeline_is_followed(tmp_path, pipeline, expected):
    config = f"backend = dict(io='disk')\nsteps = [{pipeline}]\ntest_dataloader = dict(dataset=dict(pipeline=steps))"
    model = wa.load_model(files.save_mmaction2(tmp_path / "epoch_50.pth", MitTsm().state_dict(), config))
    names = ("num_frames", "frame_rule", "frame_stride", "resize", "input_size", "fit")
    assert tuple(getattr(model, name) for name in names) == expected


def test_a_step_of_mmaction2s_that_is_not_built_in_is_refused_by_name(tmp_path):
    config = "test_pipeline = [dict(type='CropByPerson')]"
    with pytest.raises(wa.AuditError, match="the step CropByPerson"):
        wa.load_model(files.save_mmaction2(tmp_path / "epoch_50.pth", MitTsm().state_dict(), config))


@pytest.mark.parametrize(("stated", "std"), [({}, (0.229, 0.224, 0.225)), ({"std": [0.2, 0.3, 0.4]}, (0.2, 0.3, 0.4))])
def test_only_epics_own_lightning_checkpoint_gets_epics_std(tmp_path, stated, std):
    reference = MitTsm()
    weights = {f"model.{key.removeprefix('module.')}": value for key, value in reference.state_dict().items()}
    torch.save({"state_dict": weights, "hyper_parameters": stated | {"dense_sample": True}}, tmp_path / "last.ckpt")
    model = wa.load_model(tmp_path / "last.ckpt")
    assert_same_logits(model, reference, 8, std=std)
    assert model.frame_rule == "dense_centred"
