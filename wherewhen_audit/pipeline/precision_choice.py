"""The precision of a run's stored scores: the recorded one, the one asked for, or what `auto` finds to be safe."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from wherewhen_audit.errors import AuditError, is_out_of_memory
from wherewhen_audit.method.probes import screen
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device, device_of, visible_gpus
from wherewhen_audit.models.precision import AUTO_TOLERANCE, faster_precisions, logit_error
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import Precision
from wherewhen_audit.storage.ledger import has_results
from wherewhen_audit.storage.run_folder import RunFolder

_CHECKED_CLIPS = 4


def with_precision(inputs: Inputs, config: RunConfig, folder: RunFolder) -> Inputs:
    precision, notes = _chosen(inputs, config, folder)
    assert inputs.model is not None
    inputs.model.card = replace(inputs.model.card, precision=precision)
    recipe, card = replace(inputs.recipe, card=inputs.model.card), replace(inputs.card, precision=precision)
    return replace(inputs, recipe=recipe, card=card, notes=inputs.notes + notes)


def _chosen(inputs: Inputs, config: RunConfig, folder: RunFolder) -> tuple[Precision, list[str]]:
    """With notes for the run."""
    if inputs.model is not None and inputs.model.runs_as_it_is:
        if config.precision not in (None, "auto", inputs.card.precision):
            raise AuditError(f"This model can only be run as it is, in {inputs.card.precision}. Leave --precision out.")
        return inputs.card.precision, []
    if config.precision not in (None, "auto"):
        return config.precision, []
    with suppress(AuditError, OSError):  # a new run
        if (record := folder.read_record()) and has_results(folder):
            return record.model.precision, [note for note in record.notes if note.startswith("--precision auto")]
    if config.precision is None:
        return "float32", []
    clips = [clip for clip in inputs.clips if clip.clip_id not in inputs.dataset.absent_clip_ids]
    sample = map(inputs.read, clips[:: max(1, len(clips) // _CHECKED_CLIPS)][:_CHECKED_CLIPS])
    measure = partial(_errors, [one.frames for one in sample if one])
    if config.in_process or not (config.address or (config.device != "cpu" and visible_gpus())):
        assert inputs.model is not None
        errors = measure(inputs.model, choose_device(config.device, device_of(inputs.model)))
    else:
        from wherewhen_audit.pipeline.engine.ray.errand import run_on_a_worker

        errors = run_on_a_worker(measure, inputs.recipe, config)
    for precision, error in errors.items():
        if error <= AUTO_TOLERANCE:
            return precision, [f"--precision auto chose {precision}: it moved logits by {error:.2%} of their range."]
    found = "; ".join(f"{name} moved logits by {error:.2%} of their range" for name, error in errors.items())
    return "float32", [f"--precision auto kept float32: {found or 'this machine has nothing faster to check'}."]


def _errors(clips: list[np.ndarray], model: Classifier, device: torch.device) -> dict[Precision, float]:
    """Up to the first precision that will do."""
    errors = {}
    for precision in faster_precisions(device) if clips else ():
        errors[precision] = _error(model.moved_to(device), as_video(np.stack(clips), device), precision)
        if errors[precision] <= AUTO_TOLERANCE:
            break
    return errors


def _error(model: Classifier, video: torch.Tensor, precision: Precision) -> float:
    """The largest under any probe."""
    tuned = TunedModel(model, video)
    expected = screen(tuned.exact, video)
    try:
        found = screen(tuned.lowered(tuned.exact, precision), video)
    except RuntimeError as error:  # a layer that has no kernel for it
        if is_out_of_memory(error):
            raise AuditError("--precision auto ran out of memory in its check. Name a precision instead.") from error
        return np.inf
    ours, theirs = (
        {head: torch.cat([logits[head] for logits in one.values()]) for head in one["intact", 0]}
        for one in (found, expected)
    )
    return logit_error(ours, theirs)
