"""People, bare arms, and what hands hold, read off DINOv2's patches by two linear layers.

`python -m benchmarks.people_layer` and `python -m benchmarks.objects_layer` fit them again.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhen_audit.models.segmenters.pictures import normalised, resized, size_with_area
from wherewhen_audit.models.segmenters.weights import pretrained

PEOPLE_LAYER, OBJECTS_LAYER = (Path(__file__).with_name(f"{name}_layer.npz") for name in ("people", "objects"))
BLOCKS = (4, 7, 10)  # whose outputs are read. The last two know less of where things end
CELLS_PER_PATCH = 2  # along each side
_PATCH_PIXELS = 14
_SIDES_PIXELS = (168, 224)  # the least and the most that a frame is brought to


class Patches(nn.Module):
    def __init__(self, folder: Path) -> None:
        from transformers import AutoModel

        super().__init__()
        self.network = pretrained(AutoModel, folder)
        del self.network.encoder.layer[max(BLOCKS) :]

    def forward(self, frames: Tensor) -> Tensor:
        """From (N, 3, H, W) to features (N, D, rows, columns)."""
        side_pixels = np.clip(2 * frames.shape[2:].numel() ** 0.5, *_SIDES_PIXELS)
        size = size_with_area(frames, side_pixels, _PATCH_PIXELS)
        states = self.network(pixel_values=normalised(frames, size), output_hidden_states=True).hidden_states
        tokens = torch.cat([functional.layer_norm(states[block], states[block].shape[2:]) for block in BLOCKS], 2)
        return tokens[:, 1:].transpose(1, 2).unflatten(2, [length // _PATCH_PIXELS for length in size])


def parts_layer(features: int, parts: int) -> nn.Sequential:
    """Gives each part's logits."""
    return nn.Sequential(nn.Conv2d(features, parts * CELLS_PER_PATCH**2, 1), nn.PixelShuffle(CELLS_PER_PATCH))


def _stored_layer(file: Path) -> nn.Module:
    weights = {name: torch.from_numpy(values) for name, values in np.load(file).items()}
    outputs, features = weights["0.weight"].shape[:2]
    layer = parts_layer(features, outputs // CELLS_PER_PATCH**2)
    layer.load_state_dict(weights)
    return layer


class People(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.patches = Patches(folder)
        self.layers = nn.ModuleList(map(_stored_layer, (PEOPLE_LAYER, OBJECTS_LAYER)))

    def forward(self, frames: Tensor) -> Tensor:
        """(3, N, H, W): how likely each pixel is a person's, a head's and a held thing's."""
        features = torch.cat([self.patches(some) for some in frames.split(4)])
        logits = torch.cat([layer(features) for layer in self.layers], 1)
        return resized(logits.sigmoid(), frames.shape[2:]).transpose(0, 1)
