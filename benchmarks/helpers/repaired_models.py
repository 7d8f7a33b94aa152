"""ResNet-18 on every other frame, frozen under a head or fine-tuned whole, trained on an arm's views."""

import copy
import functools
import hashlib

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.helpers.repair_arms import Arm

HEAD_VIEWS, FINE_TUNING_VIEWS = 8, 12
USUAL_PENALTY = 0.01  # the most accurate with no repair, by cross-validation on the real training clips
_WIDTH = 512
_IS_QUICK_IN_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
_features: dict[bytes, Tensor] = {}  # by frame, since many heads meet the same ones


@functools.cache
def pretrained() -> nn.Module:
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
    return network.eval().to(memory_format=torch.channels_last)


@functools.cache
def _frozen() -> nn.Module:
    return copy.deepcopy(pretrained()).to(torch.bfloat16 if _IS_QUICK_IN_BFLOAT16 else torch.float32)


def _normalised(frames: Tensor) -> Tensor:
    return ((frames - 0.45) / 0.225).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def _frozen_features(video: Tensor) -> Tensor:
    """Averaged over all the frames that it is given."""
    frames = video.detach().transpose(1, 2).flatten(0, 1).contiguous()
    keys = [hashlib.sha1(frame.numpy()).digest() for frame in frames]
    if new := {key: place for place, key in enumerate(keys) if key not in _features}:
        found = _frozen()(_normalised(frames[list(new.values())]).to(next(_frozen().parameters())))
        _features.update(zip(new, found.float(), strict=True))
    return torch.stack([_features[key] for key in keys]).unflatten(0, (len(video), -1)).mean(1)


class Classifier(nn.Module):
    """With no `backbone`, it is frozen."""

    def __init__(self, classes: int, backbone: nn.Module | None = None) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Sequential(nn.BatchNorm1d(_WIDTH, affine=False), nn.Linear(_WIDTH, classes))

    def features(self, frames: Tensor) -> Tensor:
        if self.backbone is None:
            return _frozen_features(frames)
        return self.backbone(_normalised(frames.transpose(1, 2).flatten(0, 1))).unflatten(0, (len(frames), -1)).mean(1)

    def forward(self, video: Tensor) -> Tensor:
        return self.head(self.features(video[:, :, ::2]))


def viewed(video: Tensor, frames: int) -> Tensor:
    """Some frames of each clip, mirrored or not."""
    chosen = (clip[:, torch.randperm(clip.shape[1])[:frames]] for clip in video)
    return torch.stack([clip.flip(-1) if torch.rand(()) < 0.5 else clip for clip in chosen])


def frozen_head(arm: Arm, classes: int, seed: int, penalty: float = USUAL_PENALTY) -> Classifier:
    """A logistic regression on standardised features, with that `penalty` on its squared weights."""
    torch.manual_seed(seed)
    model = Classifier(classes).eval()
    seen = [(model.features(viewed(video, 4)), labels) for video, labels in arm.batches(HEAD_VIEWS)]
    features, labels = map(torch.cat, zip(*seen, strict=True))
    norm, linear = model.head
    norm.running_mean, norm.running_var = features.mean(0), features.var(0)
    optimiser = torch.optim.LBFGS(linear.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = functional.cross_entropy(model.head(features), labels) + penalty * linear.weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return model


def fine_tuned(arm: Arm, start: Classifier, seed: int) -> Classifier:
    """Every weight trains on from `start`, which may be frozen."""
    torch.manual_seed(seed)
    model = copy.deepcopy(start).eval()
    model.backbone = model.backbone or copy.deepcopy(pretrained())
    rates = [{"params": model.backbone.parameters(), "lr": 1e-4}, {"params": model.head.parameters(), "lr": 1e-3}]
    optimiser = torch.optim.AdamW(rates, fused=True)
    steps = FINE_TUNING_VIEWS * len(arm.loader())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [one["lr"] for one in rates], steps, pct_start=0.15)
    for video, labels in arm.batches(FINE_TUNING_VIEWS):
        optimiser.zero_grad()
        with torch.autocast("cpu", enabled=_IS_QUICK_IN_BFLOAT16):
            features = model.features(viewed(video, 2))
        functional.cross_entropy(model.head(features.float()), labels, label_smoothing=0.1).backward()
        optimiser.step()
        schedule.step()
    return model


@torch.no_grad()
def answers(model: Classifier, video: Tensor) -> list[int]:
    with torch.autocast("cpu", enabled=_IS_QUICK_IN_BFLOAT16 and model.backbone is not None):
        features = torch.cat([model.features(some[:, :, ::2]) for some in video.split(8)])
    return model.head(features.float()).argmax(1).tolist()
