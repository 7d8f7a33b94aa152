"""TimeSformer with divided space-time attention (Bertasius, Wang and Torresani, 2021), under the official keys."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEAD_WIDTH = 64
_NORM_EPSILON = 1e-6


class _Attention(nn.Module):
    """Self-attention along the second last axis."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(1, width // _HEAD_WIDTH)
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(tokens.flatten(0, -3)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value)
        return self.proj(mixed.transpose(1, 2).reshape(tokens.shape))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.temporal_norm1 = nn.LayerNorm(width, _NORM_EPSILON)
        self.temporal_attn = _Attention(width)
        self.temporal_fc = nn.Linear(width, width)
        self.norm1 = nn.LayerNorm(width, _NORM_EPSILON)
        self.attn = _Attention(width)
        self.norm2 = nn.LayerNorm(width, _NORM_EPSILON)
        self.mlp = nn.Sequential(
            OrderedDict(fc1=nn.Linear(width, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, width))
        )

    def forward(self, class_token: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        """`class_token` is (B, 1, 1, width) and `patches` is (B, T, patches, width)."""
        along_time = self.temporal_attn(self.temporal_norm1(patches.transpose(1, 2)))
        patches = patches + self.temporal_fc(along_time).transpose(1, 2)
        frames = torch.cat([class_token.expand(-1, patches.shape[1], -1, -1), patches], dim=2)
        across_space = self.attn(self.norm1(frames))
        class_token = class_token + across_space[:, :, :1].mean(1, keepdim=True)
        patches = patches + across_space[:, :, 1:]
        return class_token + self.mlp(self.norm2(class_token)), patches + self.mlp(self.norm2(patches))


class Timesformer(nn.Module):
    """Maps normalised clips (B, 3, T, H, W) to logits."""

    def __init__(
        self, *, num_frames: int, input_size: int, patch_size: int, width: int, depth: int, class_count: int
    ) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.pos_embed = nn.Parameter(torch.zeros(1, 1 + (input_size // patch_size) ** 2, width))
        self.time_embed = nn.Parameter(torch.zeros(1, num_frames, width))
        self.patch_embed = nn.Sequential(OrderedDict(proj=nn.Conv2d(3, width, patch_size, stride=patch_size)))
        self.blocks = nn.ModuleList(_Block(width) for _ in range(depth))
        self.norm = nn.LayerNorm(width, _NORM_EPSILON)
        self.head = nn.Linear(width, class_count)

    def forward(self, video: Tensor) -> Tensor:
        patches = self.patch_embed(video.transpose(1, 2).flatten(0, 1)).flatten(2).transpose(1, 2)
        patches = patches.unflatten(0, (len(video), -1)) + self.pos_embed[:, 1:] + self.time_embed.unsqueeze(2)
        class_token = (self.cls_token + self.pos_embed[:, :1]).expand(len(video), 1, 1, -1)
        for block in self.blocks:
            class_token, patches = block(class_token, patches)
        return self.head(self.norm(class_token.flatten(1)))
