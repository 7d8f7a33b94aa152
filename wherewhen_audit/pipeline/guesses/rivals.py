"""Other ways to feed and read a model, which it may have been trained with."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import torch
from torch import nn

from wherewhen_audit.datasets.clips import Clip, Resampled
from wherewhen_audit.errors import is_out_of_memory
from wherewhen_audit.models.adapter import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    TIMESFORMER_MEAN,
    TIMESFORMER_STD,
    Adapter,
    InputForm,
)
from wherewhen_audit.models.forms import rerouted
from wherewhen_audit.models.precision import setting
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.schemas.model_card import AS_GIVEN, Fit, ModelCard, Sampling

_NORMALISATIONS = (
    ((0,) * 3, (1,) * 3),
    (IMAGENET_MEAN, IMAGENET_STD),
    (TIMESFORMER_MEAN, TIMESFORMER_STD),
    ((0.5,) * 3, (0.5,) * 3),
    ((0,) * 3, (0.00392157,) * 3),  # pixels from 0 to 255
)
_FRAME_COUNTS, _SIDES_PIXELS, _FRAME_STRIDE = (4, 16, 32), (56, 112, 160), 4


@dataclass(frozen=True)
class Rival:
    doubts: str  # the options that settle it, with spaces between
    options: str  # as a user would give them
    instead_of: str
    sampling: Sampling | None = None
    colours: InputForm | None = None  # to put in front of the model
    over_frames: str | None = None

    def view(self, clip: Clip) -> Clip:
        """Whose frames it takes."""
        return Resampled.of(clip, self.sampling) if self.sampling else clip

    def answers(
        self, model: TunedModel, clips: Sequence[Clip], frames: Mapping[str, np.ndarray], head: str
    ) -> list[int | None]:
        """None where a clip's view is not among the `frames`, or the model cannot take it."""
        views = [frames.get(self.view(clip).clip_id) for clip in clips]
        decoded = [view for view in views if view is not None]
        found = iter(self._top_classes(model, decoded, head) if decoded else ())
        return [None if view is None else next(found) for view in views]

    def _top_classes(self, model: TunedModel, clips: Sequence[np.ndarray], head: str) -> list[int | None]:
        modules, video = list(model.plain.model.modules()), as_video(np.stack(clips), model.device)
        is_usual = video.shape[1:] == model.clip_shape
        # An index past the end of a table of positions leaves a GPU unusable.
        if not is_usual and model.device.type == "cuda" and any(isinstance(one, nn.Embedding) for one in modules):
            return [None] * len(clips)
        with ExitStack() as stack, torch.no_grad():
            for one in (one for one in modules if self.over_frames and isinstance(one, Adapter)):
                readings = {key: replace(own, over_frames=self.over_frames) for key, own in one.gives.readings.items()}  # type: ignore[arg-type]
                stack.enter_context(setting(one, "gives", replace(one.gives, readings=readings)))
            video = Adapter(nn.Identity(), self.colours).to(model.device).run_network(video)
            score = model.in_float32 if is_usual and not self.over_frames else model.plain
            try:
                logits = score(video)[head]
            except Exception as error:  # the model is not our code, and may be built for one shape
                if is_out_of_memory(error) and len(clips) > 1:
                    raise
                return [None] * len(clips)
        return [int(own.argmax()) if own.isfinite().all() else None for own in logits.cpu()]


def views_for(rivals: Sequence[Rival], clip: Clip) -> list[Resampled]:
    return list({one.sampling: Resampled.of(clip, one.sampling) for one in rivals if one.sampling}.values())


def rivals_of(card: ModelCard, doubted: Sequence[str]) -> list[Rival]:
    """Those to the options that are `doubted`. A torch Dataset chooses and resizes its own frames."""
    rivals = []
    if own := (card.form or {}).get("over_frames"):
        rules = (rule for rule in ("mean", "last", "max") if rule != own)
        rivals += [
            Rival("over_frames", f"--over-frames {one}", f"--over-frames {own}", over_frames=one) for one in rules
        ]
    rivals += [*_of_colours(card), *(_of_sampling(card.sampling) if card.sampling.frame_rule != AS_GIVEN else ())]
    return [rival for rival in rivals if set(rival.doubts.split()) <= set(doubted)]


def _of_colours(card: ModelCard) -> Iterator[Rival]:
    def words(mean: Sequence[float], std: Sequence[float]) -> str:
        return f"--mean {','.join(f'{one:g}' for one in mean)} --std {','.join(f'{one:g}' for one in std)}"

    form = card.form or {}
    own = InputForm(form.get("mean") or (0,) * 3, form.get("std") or (1,) * 3, form.get("channels") == "bgr")
    now, other = ("bgr", "rgb") if own.bgr else ("rgb", "bgr")
    flipped = rerouted(own, replace(own, bgr=not own.bgr))
    yield Rival("channels", f"--channels {other}", f"--channels {now}", colours=flipped)
    for mean, std in _NORMALISATIONS:
        if own.mean and own.std and not np.allclose([mean, std], [own.mean, own.std], atol=1e-5):
            colours = rerouted(own, InputForm(mean, std, own.bgr))
            yield Rival("mean", words(mean, std), words(own.mean, own.std), colours=colours)
            both = rerouted(own, InputForm(mean, std, not own.bgr))
            options, instead_of = (
                f"--channels {other} {words(mean, std)}",
                f"--channels {now} {words(own.mean, own.std)}",
            )
            yield Rival("channels mean", options, instead_of, colours=both)


def _of_sampling(own: Sampling) -> Iterator[Rival]:
    height, width = own.frame_size
    for fit in (fit for fit in get_args(Fit) if fit != own.fit):
        resize, resize_width = (min(height, width), None) if fit == "crop" else (height, own.input_width)
        options = f"--fit {fit}" + f" --resize {min(height, width)}" * (own.resize != min(height, width))
        yield Rival("fit", options, f"--fit {own.fit}", replace(own, fit=fit, resize=resize, resize_width=resize_width))
    for count in _FRAME_COUNTS:
        yield Rival("num_frames", f"--frames {count}", f"--frames {own.num_frames}", replace(own, num_frames=count))
    for side in _SIDES_PIXELS:
        resized = replace(own, input_size=side, resize=round(side * own.resize / own.input_size))
        yield Rival("input_size", f"--size {side}", f"--size {own.input_size}", resized)
    dense = replace(own, frame_rule="dense_centred", frame_stride=_FRAME_STRIDE)
    options = f"--frame-rule dense_centred --frame-stride {_FRAME_STRIDE}"
    yield Rival("frame_rule", options, f"--frame-rule {own.frame_rule}", dense)
