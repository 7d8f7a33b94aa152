"""The precision of a run's stored scores: the recorded one, the one asked for, or what `auto` finds to be safe."""

from contextlib import suppress

import numpy as np
import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip, FrameSource
from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.probes import screen
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.precision import AUTO_TOLERANCE, faster_precisions, logit_error
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.steps.registry import run_folder
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import Precision
from wherewhen_audit.storage.ledger import has_results

_CHECKED_CLIPS = 4


def choose_precision(
    config: RunConfig, model: Classifier, clips: list[Clip], frames: FrameSource
) -> tuple[Precision, list[str]]:
    """With notes for the run. `clips` are those that are present."""
    if config.precision not in (None, "auto"):
        return config.precision, []
    with suppress(AuditError, OSError):  # a new run
        if (record := (folder := run_folder(config.run_location)).read_record()) and has_results(folder):
            return record.model.precision, [note for note in record.notes if note.startswith("--precision auto")]
    if config.precision is None:
        return "float32", []
    device = choose_device("auto" if config.address else config.device)
    sample = frames.read(clips[:: max(1, len(clips) // _CHECKED_CLIPS)][:_CHECKED_CLIPS])
    decoded = [one.frames for one in sample if isinstance(one, DecodedClip)]
    errors = {}
    for precision in faster_precisions(device) if decoded else ():
        errors[precision] = error = _error(model.moved_to(device), as_video(np.stack(decoded), device), precision)
        if error <= AUTO_TOLERANCE:
            return precision, [f"--precision auto chose {precision}: it moved logits by {error:.2%} of their range."]
    found = "; ".join(f"{name} moved logits by {error:.2%} of their range" for name, error in errors.items())
    return "float32", [f"--precision auto kept float32: {found or 'this machine has nothing faster to check'}."]


def _error(model: Classifier, video: torch.Tensor, precision: Precision) -> float:
    """The largest under any probe."""
    tuned = TunedModel(model, video)
    expected = screen(tuned.exact, video)
    try:
        found = screen(tuned.lowered(tuned.exact, precision), video)
    except RuntimeError:  # a layer that has no kernel for it
        return np.inf
    ours, theirs = (
        {head: torch.cat([logits[head] for logits in one.values()]) for head in one["intact", 0]}
        for one in (found, expected)
    )
    return logit_error(ours, theirs)
