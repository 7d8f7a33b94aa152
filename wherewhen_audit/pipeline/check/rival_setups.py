"""Whether the model does clearly better on the sample with another fit, channel order or normalisation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import torch
from scipy import stats

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.datasets.video.decode import decode_clips
from wherewhen_audit.models.adapter import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    TIMESFORMER_MEAN,
    TIMESFORMER_STD,
    Adapter,
    InputForm,
)
from wherewhen_audit.models.forms import rerouted
from wherewhen_audit.pipeline.check.findings import Finding
from wherewhen_audit.schemas.model_card import Fit, ModelCard

Judge = Callable[[np.ndarray, Callable[[torch.Tensor], torch.Tensor]], np.ndarray]  # which clips are then right

_NORMALISATIONS = (
    ((0,) * 3, (1,) * 3),
    (IMAGENET_MEAN, IMAGENET_STD),
    (TIMESFORMER_MEAN, TIMESFORMER_STD),
    ((0.5,) * 3, (0.5,) * 3),
    ((0,) * 3, (0.00392157,) * 3),  # pixels from 0 to 255
)
_LEAST_GAIN = 0.1  # of the clips
_WARNING_P, _PROBLEM_P = 0.05, 0.005


def rival_findings(
    card: ModelCard, clips: Sequence[Clip], frames: np.ndarray, own: np.ndarray, judge: Judge
) -> Iterator[Finding]:
    """`own` says which clips are right as things are set up."""
    if 1 - own.mean() < _LEAST_GAIN:
        yield Finding("ok", "Set-up", "The sample leaves no room for another fit, channel order or normalisation.")
        return
    rivals = {options: judge(seen, change) for options, seen, change in _rivals(card, clips, frames)}
    best = max(rivals, key=lambda options: rivals[options].sum())
    gains, losses = int((rivals[best] & ~own).sum()), int((own & ~rivals[best]).sum())
    p_value = stats.binomtest(gains, gains + losses, alternative="greater").pvalue if gains else 1.0
    if gains - losses < _LEAST_GAIN * len(own) or p_value > _WARNING_P:
        yield Finding(
            "ok", "Set-up", f"None of {len(rivals)} other fits, channel orders and normalisations is clearly better."
        )
        return
    yield Finding(
        "problem" if p_value < _PROBLEM_P else "warning",
        "Set-up",
        f"With {best}, the model gets {rivals[best].sum()} of {len(own)} clips right, against {own.sum()} now. "
        "Its fit, channel order and normalisation must be those that it was trained with.",
    )


def _rivals(
    card: ModelCard, clips: Sequence[Clip], frames: np.ndarray
) -> Iterator[tuple[str, np.ndarray, Callable[[torch.Tensor], torch.Tensor]]]:
    sampling, form = card.sampling, card.form or {}
    height, width = sampling.frame_size
    for fit in (fit for fit in get_args(Fit) if fit != sampling.fit):
        resize, resize_width = (min(height, width), None) if fit == "crop" else (height, sampling.input_width)
        decoded = decode_clips(clips, replace(sampling, fit=fit, resize=resize, resize_width=resize_width))
        refitted = [
            one.frames if isinstance(one, DecodedClip) else own for one, own in zip(decoded, frames, strict=True)
        ]
        yield (
            f"--fit {fit}" + f" --resize {min(height, width)}" * (sampling.resize != min(height, width)),
            np.stack(refitted),
            lambda video: video,
        )

    own = InputForm(form.get("mean"), form.get("std"), form.get("channels") == "bgr")
    wanted = {f"--channels {'rgb' if own.bgr else 'bgr'}": replace(own, bgr=not own.bgr)}
    for mean, std in _NORMALISATIONS:
        if not np.allclose([mean, std], [own.mean or (0,) * 3, own.std or (1,) * 3], atol=1e-5):
            options = f"--mean {','.join(map(str, mean))} --std {','.join(map(str, std))}"
            wanted[options] = InputForm(mean, std, own.bgr)
    for options, takes in wanted.items():
        adapter = Adapter(torch.nn.Identity(), rerouted(own, takes))
        yield options, frames, lambda video, adapter=adapter: adapter.to(video.device).run_network(video)  # type: ignore[misc]
