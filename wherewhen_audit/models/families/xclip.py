"""X-CLIP (Ni et al., 2022) as a classifier, with the class names as its prompts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.given import Given
from wherewhen_audit.text import first_line


def prompts(given: Given) -> list[str]:
    names = given.class_names or given.dataset_names
    if isinstance(names, Mapping):
        names = next((names[head] for head in ("action", "verb", *names) if head in names), [])
    if len(names) < 2:
        raise AuditError("X-CLIP scores clips against class names, and needs two or more. Give --classes FILE.")
    return [str(name) for name in names]


class ZeroShotXclip(nn.Module):
    def __init__(self, xclip: Any, folder: Path, names: list[str]) -> None:
        from transformers import AutoTokenizer

        super().__init__()
        try:
            tokenizer: Any = AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        except Exception as error:  # transformers and tokenizers each raise their own
            raise AuditError(f"{folder} has no tokenizer that loads: {first_line(error)}") from error
        if not (folder / "tokenizer.json").is_file() and not (folder / "vocab.json").is_file():
            raise AuditError(f"{folder} has no tokenizer. Save the model's processor there too.")
        longest = xclip.config.text_config.max_position_embeddings
        tokens = tokenizer(names, padding=True, truncation=True, max_length=longest, return_tensors="pt")
        with torch.no_grad():
            xclip.text_model = _EncodedPrompts(xclip.text_model(tokens["input_ids"], tokens["attention_mask"])[1])
        self.xclip = xclip

    def forward(self, pixels: Tensor) -> Tensor:
        return self.xclip(pixel_values=pixels).logits_per_video


class _EncodedPrompts(nn.Module):
    """Stands in for the text tower, whose output is the same for every clip."""

    pooled: Tensor

    def __init__(self, pooled: Tensor) -> None:
        super().__init__()
        self.register_buffer("pooled", pooled)

    def forward(self, **_: object) -> tuple[None, Tensor]:
        return None, self.pooled
