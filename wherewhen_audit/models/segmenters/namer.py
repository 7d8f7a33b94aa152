"""SigLIP, which picks the phrase that sets one class's pictures apart from the others', or says that none does."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhen_audit.models.families.huggingface import quiet_transformers
from wherewhen_audit.models.segmenters.pictures import resized
from wherewhen_audit.models.segmenters.weights import pretrained

_LEAST_LEAD, _SURE_LEAD = 0.045, 0.06  # in cosine, over the other classes' pictures
_LEAST_AGREEING = 0.5  # of the class's pictures, unless the lead is sure
_AMONG_THE_BEST = 4


class Namer(nn.Module):
    def __init__(self, folder: Path) -> None:
        from transformers import AutoModel, PreTrainedTokenizerFast

        super().__init__()
        self.network = pretrained(AutoModel, folder)
        with quiet_transformers():
            self.tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="</s>")
        self._phrases: dict[str, Tensor] = {}

    @torch.no_grad()
    def forward(self, own: Tensor, others: Tensor, phrases: Sequence[str]) -> tuple[str | None, str, float]:
        """From pictures (N, 3, H, W) in [0, 1]: the name if it is clear, the best phrase anyway, and its lead."""
        texts = self._embedded(phrases)
        ours, theirs = (self._seen(pictures) @ texts.T for pictures in (own, others))
        # What is true of every phrase, such as that a picture is sharp, is no lead.
        ours, theirs = (one - one.median(1, keepdim=True).values * (len(phrases) > 10) for one in (ours, theirs))
        lead, best = (ours.mean(0) - theirs.mean(0)).max(0)
        is_among_best = (ours > ours[:, best, None]).sum(1) < min(_AMONG_THE_BEST, max(1, len(phrases) // 4))
        is_clear = lead >= (_LEAST_LEAD if is_among_best.float().mean() >= _LEAST_AGREEING else _SURE_LEAD)
        return phrases[int(best)] if is_clear else None, phrases[int(best)], float(lead)

    def _seen(self, pictures: Tensor) -> Tensor:
        pixels = 2 * resized(pictures.to(self.network.device), (224, 224)).clamp(0, 1) - 1
        return torch.cat([_unit(self.network.vision_model(pixel_values=some)) for some in pixels.split(8)])

    def _embedded(self, phrases: Sequence[str]) -> Tensor:
        new = [phrase for phrase in phrases if phrase not in self._phrases]
        for some in (new[start : start + 16] for start in range(0, len(new), 16)):
            prompts = [f"a photo of {phrase.lower()}" for phrase in some]
            tokens = self.tokenizer(prompts, padding="max_length", max_length=64, truncation=True, return_tensors="pt")
            found = _unit(self.network.text_model(input_ids=tokens["input_ids"].to(self.network.device)))
            self._phrases |= zip(some, found, strict=True)
        return torch.stack([self._phrases[phrase] for phrase in phrases])


def _unit(output: object) -> Tensor:
    return functional.normalize(output.pooler_output, dim=1)  # type: ignore[attr-defined]
