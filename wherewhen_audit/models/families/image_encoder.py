"""An image encoder of transformers, which a scan runs in place of a model."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import IMAGENET_MEAN, IMAGENET_STD
from wherewhen_audit.models.contract import Classifier, Logits
from wherewhen_audit.models.families.huggingface import quiet_transformers
from wherewhen_audit.models.families.huggingface_processor import read_json
from wherewhen_audit.models.fingerprint import network_sha256
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.schemas.model_card import ModelCard, Sampling, sides
from wherewhen_audit.text import first_line

SAMPLING = Sampling(8, 112, 112, fit="squash")
HEAD = "embeddings"
_OF_ANY_SIZE = ("dinov2", "dinov3", "resnet", "convnext")


class FrameEncoder(nn.Module):
    """Maps (B, 3, T, H, W) to each frame's embedding, one after another: (B, T * D)."""

    mean: Tensor
    std: Tensor

    def __init__(self, pretrained: nn.Module, size: tuple[int, int], mean: list[float], std: list[float]) -> None:
        super().__init__()
        self.pretrained, self.size = pretrained, size
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1))

    def forward(self, video: Tensor) -> Logits:
        frames = functional.interpolate(video.transpose(1, 2).flatten(0, 1), self.size, mode="bilinear", antialias=True)
        tokens = self.pretrained(pixel_values=(frames - self.mean) / self.std).last_hidden_state
        # A transformer's first token sums up what is shown, and the mean of them all keeps more of the place.
        parts = [tokens.mean((2, 3))] if tokens.ndim == 4 else [tokens[:, 0], tokens.mean(1)]
        return {
            HEAD: functional.normalize(torch.stack([functional.normalize(one) for one in parts]).sum(0)).view(
                len(video), -1
            )
        }


def load_encoder(folder: Path) -> Classifier:
    from transformers import AutoModel

    config_file, processor_file = folder / "config.json", folder / "preprocessor_config.json"
    model_type, processor = (
        read_json(config_file).get("model_type", ""),
        read_json(processor_file) if processor_file.is_file() else {},
    )
    try:
        with quiet_transformers(), seeded():
            pretrained = AutoModel.from_pretrained(
                folder, dtype=torch.float32, local_files_only=True, trust_remote_code=False, weights_only=True
            )
            pretrained = getattr(pretrained, "vision_model", pretrained)
            size = SAMPLING.frame_size if model_type.startswith(_OF_ANY_SIZE) else sides(pretrained.config.image_size)
            mean, std = processor.get("image_mean", IMAGENET_MEAN), processor.get("image_std", IMAGENET_STD)
            network = FrameEncoder(pretrained, size, list(mean), list(std)).eval()
            with torch.no_grad():
                network(torch.zeros(1, 3, 1, *size))
    except Exception as error:  # any model of transformers may be given
        raise AuditError(
            f"--encoder {folder} cannot embed a picture ({first_line(error)}). Give an image model, such as DINOv2."
        ) from None
    encoder = Classifier(network, ModelCard(str(folder), "encoder", network_sha256(network), SAMPLING, {}, {}, form={}))
    encoder.takes_any_length = True  # so a speed-up that is checked on one clip shows nothing
    return encoder
