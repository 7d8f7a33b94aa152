"""What a model really rests on, by edits that owe nothing to the product's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import ImageFilter

from benchmarks.helpers.cued_models import answers
from benchmarks.helpers.cued_worlds import SIDE_PIXELS, CuedWorld, through_h264
from testbed import drawn_cues
from wherewhen_audit.models.videos import as_video

LEARNED_FROM = 0.15


def truths(world: CuedWorld, model: torch.nn.Module, test: pd.DataFrame, said: np.ndarray) -> Iterator[dict]:
    """From the same clips, drawn again without each cue and with it."""
    for name, planted in world.planted.items():
        index, is_own = world.classes.index(name), (test.label == name).to_numpy()
        without = answers(model, world.clips(test[is_own], without=name))
        with_cue = answers(model, world.clips(test[~is_own], onto_all=name))
        yield {
            "class_name": name,
            "kind": planted.cue.kind,
            "design": f"{planted.cue.design}, in {planted.share:.0%} of clips",
            "true_loss": (said[is_own] == index).mean() - (without == index).mean(),
            "true_capture": (with_cue == index).mean() - (said[~is_own] == index).mean(),
        }


def independent_edits(cue: Any, own: np.ndarray, others: np.ndarray) -> list[drawn_cues.Draw]:
    """Edits like that row of `shortcuts`, towards a class, from its training clips and the others'."""
    rng, kind = np.random.default_rng(0), cue.kind
    if kind == "colour":
        mean, spread = own.mean((0, 1, 2, 3)), own.std((1, 2, 3)).mean(0)
        shift = mean - others.mean((0, 1, 2, 3))
        return [
            lambda f, _: drawn_cues.as_bytes(f + shift),
            lambda f, _: drawn_cues.as_bytes((f - f.mean((0, 1, 2))) / f.std((0, 1, 2)) * spread + mean),
        ]
    if kind == "overlay":  # the only natural one in this footage is a black border
        is_border = (own.max((1, 4)) < 25).mean(0) > 0.2 + (others.max((1, 4)) < 25).mean(0)
        return [lambda f, _: f * ~is_border[..., None]]
    if kind in ("scene", "region"):
        border = np.pad(
            np.zeros((SIDE_PIXELS - 12, SIDE_PIXELS // 2), bool),
            ((12, 0), (SIDE_PIXELS // 4,) * 2),
            constant_values=True,
        )
        return [lambda f, rng: np.where(border[..., None], np.median(rng.choice(own), 0).astype(np.uint8), f)]
    # Noise does not vouch for a blur, nor a pan for a shake.
    name = cue.cue_id.rpartition(":")[2]
    if name == "sharpness" and "blurred" not in cue.description:
        return [drawn_cues.each_frame(lambda frame: frame.filter(ImageFilter.UnsharpMask(1)))]
    design = "blur" if name == "sharpness" else name
    return [getattr(drawn_cues, design)(rng, SIDE_PIXELS).draw] if kind in ("quality", "camera", "timing") else []


def is_borne_out(world: CuedWorld, model: torch.nn.Module, cue: Any, video: torch.Tensor) -> bool:
    """By adding such a cue to other classes' clips. A colour can be taken off the class's own as well."""
    training, test = world.rows[world.rows.is_training], world.rows[~world.rows.is_training]
    name = cue.class_name
    own, others = (np.stack(training.frames[(training.label == name) == side]) for side in (True, False))
    is_own, index, rng = (test.label == name).to_numpy().copy(), world.classes.index(name), np.random.default_rng(0)

    def gains(clips: torch.Tensor, edits: list[drawn_cues.Draw]) -> Iterator[float]:
        frames = (clips * 255).round().byte().permute(0, 2, 3, 4, 1).numpy()
        before = (answers(model, clips) == index).mean()
        for draw in edits:
            edited = as_video(np.stack([through_h264(draw(one, rng)) for one in frames]))
            yield (answers(model, edited) == index).mean() - before

    return any(gain >= LEARNED_FROM for gain in gains(video[~is_own], independent_edits(cue, own, others))) or (
        cue.kind == "colour" and min(gains(video[is_own], independent_edits(cue, others, own))) <= -LEARNED_FROM
    )
