"""People by any object detector of transformers, whose boxes SAM 2 outlines."""

from pathlib import Path

import torch
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.segmenters.outliner import Outliner
from wherewhen_audit.models.segmenters.pictures import normalised, size_with_area
from wherewhen_audit.models.segmenters.weights import pretrained

_SURE = 0.6
_MOST_PEOPLE = 8
_SIDE_PIXELS = 320


class DetectedPeople(nn.Module):
    def __init__(self, folder: Path, outliner: Outliner) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        super().__init__()
        self.network, self.outliner = pretrained(AutoModelForObjectDetection, folder), outliner
        self.processor = AutoImageProcessor.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        labels = self.network.config.id2label
        self.actors = [index for index, name in labels.items() if name.lower() in ("person", "hand", "actor")]
        if not self.actors:
            raise AuditError(f"The detector in {folder} has no label person, hand or actor. Give one that has.")

    def boxes(self, frame: Tensor, least_score: float) -> tuple[Tensor, Tensor]:
        """Of the likeliest people in a frame (3, H, W), as shares of it, with their scores."""
        height, width = size_with_area(frame[None], _SIDE_PIXELS, 32)
        if "shortest_edge" in dict(self.processor.size) and self.processor.size["shortest_edge"]:  # it takes any size
            pixels = normalised(frame[None], (height, width))
        else:
            pixels = self.processor(frame.cpu(), do_rescale=False, return_tensors="pt").pixel_values.to(frame)
        [found] = self.processor.post_process_object_detection(self.network(pixel_values=pixels), least_score)
        scores = found["scores"] * torch.isin(found["labels"], found["labels"].new_tensor(self.actors))
        best = scores.argsort(descending=True)[: min(_MOST_PEOPLE, int((scores > 0).sum()))]
        return found["boxes"][best].clamp(0, 1), scores[best]

    def forward(self, frames: Tensor) -> Tensor:
        """As `People` gives, but it tells no head and no held thing."""
        masks = torch.zeros_like(frames).transpose(0, 1)
        for mask, frame in zip(masks[0], frames, strict=True):
            if len(boxes := self.boxes(frame, _SURE)[0]):
                mask += self.outliner.in_boxes(self.outliner.look(frame), boxes, mask.shape)[0].any(0)
        return masks
