"""SAM 2, which outlines whatever a box or a point is put on. Places are shares of the frame: across, then down."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wherewhen_audit.models.segmenters.pictures import normalised, resized
from wherewhen_audit.models.segmenters.weights import pretrained

_SIDE_PIXELS = 256  # a sixteenth of the work that it was trained for, and enough for a classifier's frames


class Outliner(nn.Module):
    def __init__(self, folder: Path) -> None:
        from transformers import Sam2Config, Sam2Model

        super().__init__()

        def config() -> Any:
            small: Any = Sam2Config.from_pretrained(folder, local_files_only=True)
            small.prompt_encoder_config.image_size = _SIDE_PIXELS
            small.vision_config.backbone_config.image_size = [_SIDE_PIXELS] * 2
            small.vision_config.backbone_feature_sizes = [[_SIDE_PIXELS // stride] * 2 for stride in (4, 8, 16)]
            return small

        self.network = pretrained(Sam2Model, folder, config)

    def look(self, frame: Tensor) -> list[Tensor]:
        """At a frame (3, H, W). This is the slow part."""
        return self.network.get_image_embeddings(normalised(frame[None], (_SIDE_PIXELS,) * 2))

    def in_boxes(self, seen: list[Tensor], boxes: Tensor, size: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """For each box (N, 4): a mask of that size, and how sure it is."""
        return self._masks(size, image_embeddings=seen, input_boxes=_SIDE_PIXELS * boxes[None], multimask_output=False)

    def at_points(self, seen: list[Tensor], points: Tensor, size: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """For each point (N, 2): three masks, from a part to the whole."""
        return self._masks(size, image_embeddings=seen, input_points=_SIDE_PIXELS * points[None, :, None])

    def _masks(self, size: tuple[int, ...], **prompts: object) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            answer = self.network(**prompts)
        return resized(answer.pred_masks[0], size).flatten(0, 1) > 0, answer.iou_scores.flatten()
