"""A TSM ResNet-50 with seeded weights, and smooth noise for it. Its cost is that of a trained one."""

import torch
from torch import Tensor, nn

from wherewhen_audit.method.perturb import blur
from wherewhen_audit.models.families.tsm import Tsm


def seeded_resnet50(clips: int, side_pixels: int = 224) -> tuple[nn.Module, Tensor]:
    torch.manual_seed(0)
    blocks = [f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in range(6)]
    model = Tsm(depth=50, class_counts={"action": 174}, shifted_blocks=blocks, mean=[0.45] * 3, std=[0.225] * 3)
    for name, weight in model.named_parameters():
        if name.endswith("bn3.weight"):  # as small as in a trained network; at 1, rounding errors explode
            nn.init.constant_(weight, 0.1)
    return model.eval(), blur(torch.rand(clips, 3, 8, side_pixels, side_pixels), 0.005)
