"""Whether the model does clearly better on the sample when it is fed or read in another way."""

from collections.abc import Sequence

import numpy as np

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.pipeline.check.findings import Finding
from wherewhen_audit.pipeline.guesses.contest import Contest, Labels
from wherewhen_audit.pipeline.guesses.rivals import Rival, rivals_of, views_for
from wherewhen_audit.pipeline.inputs.inputs import Inputs

_LEAST_GAIN = 0.1  # of the clips: less than a run stops on
_WARNING_P, _PROBLEM_P = 0.05, 0.005
_ALWAYS_DOUBTED = ("fit", "channels", "mean")  # a run tries only what was assumed, but what was given may be wrong too


def rival_finding(
    inputs: Inputs,
    model: TunedModel,
    head: str,
    seen: Sequence[tuple[Clip, np.ndarray]],
    labels: Labels,
    own: list[int],
) -> Finding:
    """`seen` holds labelled clips with their frames, and `own` the answers as things are set up."""
    if np.mean([answer not in classes for answer, classes in zip(own, labels, strict=True)]) < _LEAST_GAIN:
        return Finding("ok", "Set-up", "The sample leaves no room for another fit, channel order or normalisation.")
    rivals = rivals_of(inputs.card, [*_ALWAYS_DOUBTED, *inputs.assumed])
    by_clip = [_answers(rivals, inputs, model, head, *one) for one in seen]
    contests = {
        rival.options: Contest(labels, own, answers)
        for rival, answers in zip(rivals, zip(*by_clip, strict=True), strict=True)
    }
    options, best = max(contests.items(), key=lambda one: (one[1].is_lost(), one[1].gain))
    if best.gain < _LEAST_GAIN or best.gain_p_value > _WARNING_P:
        return Finding("ok", "Set-up", f"None of {len(contests)} other ways to feed the model is clearly better.")
    return Finding(
        "problem" if best.is_lost() or best.gain_p_value < _PROBLEM_P else "warning",
        "Set-up",
        f"With {options}, the model {best} now. It must be fed as it was trained.",
    )


def _answers(
    rivals: Sequence[Rival], inputs: Inputs, model: TunedModel, head: str, clip: Clip, own: np.ndarray
) -> list[int | None]:
    read = zip(views := views_for(rivals, clip), inputs.frames.read(views), strict=True)
    frames = {clip.clip_id: own} | {view.clip_id: one.frames for view, one in read if isinstance(one, DecodedClip)}
    return [rival.answers(model, [clip], frames, head)[0] for rival in rivals]
