"""Seeded networks, saved as each publisher saves them. The TSM here shares no code with the product's."""

import argparse
import contextlib
import re
import sys
import types

import torch
import torchvision
from torch import nn

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
EPIC55_FILE = "TSM_arch=resnet50_modality=RGB_segments=8-cfc93918.pth.tar"


def normalised(video, mean=IMAGENET_MEAN, std=IMAGENET_STD):
    return (video - torch.tensor(mean).view(3, 1, 1, 1)) / torch.tensor(std).view(3, 1, 1, 1)


def random_clips(frames, size=32, clips=2):
    return torch.rand((clips, 3, frames, size, size), generator=torch.Generator().manual_seed(1))


class Shifted(nn.Module):
    def __init__(self, net, frames, divisor):
        super().__init__()
        self.net, self.frames, self.divisor = net, frames, divisor

    def forward(self, features):
        fold, moved = features.shape[1] // self.divisor, features.clone()
        for row in range(len(features)):
            time = row % self.frames
            moved[row, :fold] = features[row + 1, :fold] if time + 1 < self.frames else 0
            moved[row, fold : 2 * fold] = features[row - 1, fold : 2 * fold] if time else 0
        return self.net(moved)


class MitTsm(nn.Module):
    def __init__(self, depth=18, classes=5, frames=8, divisor=8, place="blockres"):
        super().__init__()
        torch.manual_seed(0)
        self.base_model = torchvision.models.get_model(f"resnet{depth}")
        self.new_fc = nn.Linear(self.base_model.fc.in_features, classes)
        self.base_model.fc = nn.Identity()
        for stage in (getattr(self.base_model, f"layer{number}") for number in (1, 2, 3, 4)):
            for index, block in list(enumerate(stage))[:: 2 if depth == 101 else 1]:
                nn.init.constant_(getattr(block, "bn3", block.bn2).weight, 0.3)  # keeps activations near 1
                if place == "block":
                    stage[index] = Shifted(block, frames, divisor)
                else:
                    block.conv1 = Shifted(block.conv1, frames, divisor)
        self.eval()

    @torch.no_grad()
    def forward(self, video):
        by_frame = self.new_fc(self.base_model(video.transpose(1, 2).flatten(0, 1)))
        return by_frame.unflatten(0, (len(video), -1)).mean(1)


@contextlib.contextmanager
def foreign_classes(module_name, *class_names):
    """Classes of a library that is there when the file is saved, and gone when it is loaded."""
    module = sys.modules[module_name] = types.ModuleType(module_name)
    vars(module).update({name: type(name, (), {"__module__": module_name}) for name in class_names})
    try:
        yield module
    finally:
        del sys.modules[module_name]


def instance(kind, **state):
    made = kind()
    vars(made).update(state)
    return made


def save_mit(path, weights):
    state = {f"module.{key.removeprefix('module.')}": value for key, value in weights.items()}
    torch.save({"epoch": 45, "arch": "resnet50", "state_dict": state, "best_prec1": torch.tensor(59.0)}, path)
    return path


def with_epic55_heads(weights):
    weights = dict(weights)
    for part in ("weight", "bias"):
        weights[f"fc_verb.{part}"], weights[f"fc_noun.{part}"] = weights.pop(f"new_fc.{part}").split([125, 352])
    return weights


def save_epic55(path, weights, frames=8):
    settings = {"model_type": "tsm", "segment_count": frames, "modality": "RGB", "arch": "resnet50"}
    shift = {"shift_place": "blockres", "shift_div": 8, "temporal_pool": False, "non_local": False}
    args = argparse.Namespace(num_segments=frames, snapshot_folder=path.parent)
    torch.save(settings | shift | {"args": args, "state_dict": weights}, path, _use_new_zipfile_serialization=False)
    return path


def epic100_settings(frames=8, std=IMAGENET_MEAN):
    preprocessing = {"bgr": False, "rescale": True, "input_size": 224, "mean": list(IMAGENET_MEAN), "std": list(std)}
    data = {"frame_count": frames, "preprocessing": preprocessing, "test_augmentation": {"rescale_size": 256}}
    return {"modality": "RGB", "data": data, "model": {"type": "TSM", "backbone": "resnet50", "shift_div": 8}}


def save_epic100(path, weights, settings=None):
    state = {f"model.{key.removeprefix('model.')}": value for key, value in weights.items()}
    with foreign_classes("lightning_callbacks", "ModelCheckpoint") as lightning:
        callbacks = {lightning.ModelCheckpoint: {"best_model_score": torch.tensor(0.3)}}
        contents = {"state_dict": state, "hyper_parameters": settings or epic100_settings(), "callbacks": callbacks}
        torch.save(contents, path)
    return path


def save_mmaction2(path, weights, config=""):
    def renamed(key):
        key = key.removeprefix("module.").replace("base_model.", "backbone.").replace("new_fc.", "cls_head.fc_cls.")
        key = re.sub(r"\.conv(\d)\.", r".conv\1.conv.", key)
        key = re.sub(r"\.bn(\d)\.", r".conv\1.bn.", key)
        return key.replace("downsample.0", "downsample.conv").replace("downsample.1", "downsample.bn")

    with foreign_classes("mmengine_history", "HistoryBuffer") as mmengine:
        hub = {"log_scalars": {"train/loss": instance(mmengine.HistoryBuffer, _log_history=torch.ones(3).numpy())}}
        state = {renamed(key): value for key, value in weights.items()}
        torch.save({"meta": {"cfg": config}, "message_hub": hub, "state_dict": state}, path)
    return path


def save_timesformer(path, weights, config):
    torch.save({"epoch": 14, "model_state": weights, "optimizer_state": {"state": {}}, "cfg": config}, path)
    return path
