"""An ImageNet network on each frame, under a linear head. It imports nothing of ours, so any release can audit it."""

import timm
import torch
from torch import Tensor, nn

BACKBONES = {
    "mobilenetv3_small_100.lamb_in1k": 1,
    "resnet18.a1_in1k": 2,
}  # with the step between the frames that it sees


class FrameClassifier(nn.Module):
    def __init__(self, backbone: str, class_names: list[str], *, pretrained: bool = False) -> None:
        super().__init__()
        self.step, self.class_names = BACKBONES[backbone], class_names
        self.backbone = timm.create_model(backbone, pretrained=pretrained, num_classes=0)
        width = self.backbone.head_hidden_size
        self.head = nn.Sequential(nn.BatchNorm1d(width, affine=False), nn.Linear(width, len(class_names)))

    def features(self, video: Tensor) -> Tensor:
        frames = (video[:, :, :: self.step].transpose(1, 2).flatten(0, 1) - 0.45) / 0.225
        return (
            self.backbone(frames.contiguous(memory_format=torch.channels_last)).unflatten(0, (len(video), -1)).mean(1)
        )

    def forward(self, video: Tensor) -> Tensor:
        return self.head(self.features(video))
