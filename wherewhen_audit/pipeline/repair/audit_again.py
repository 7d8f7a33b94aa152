"""A stored run's options and model, as its last audit had them."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.devices import choose_device, device_of
from wherewhen_audit.models.process_state import process_state_kept
from wherewhen_audit.models.scorer import Scorer
from wherewhen_audit.pipeline.audit import run_audit
from wherewhen_audit.pipeline.inputs.config_file import build_config
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.inputs.prepare import load_inputs
from wherewhen_audit.pipeline.inputs.torch_inputs import TorchInputs
from wherewhen_audit.pipeline.inputs.witnesses import score_tolerance
from wherewhen_audit.pipeline.progress import terminal_progress
from wherewhen_audit.pipeline.repair.footage import audited_dataset, recorded_options
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.config import RunConfig, options_about
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.storage import files
from wherewhen_audit.storage.ledger import intact_logits

# The run keeps what these have asked for, and a cluster may be gone.
_NOT_REPEATED = ("suspect_box", "suspect_picture", "suspect_edits", "withdraw", "cues_from", *options_about("hardware"))
_IN_PYTHON = "Use the run that wa.audit returns, or give run.why the model and the data."


def try_cues(run: StoredRun, live: Live | None, other: StoredRun) -> None:
    live = Live(live and live.model, audited_dataset(run, live and live.dataset))
    budget = recorded_options(run.record, ["max_calls"])
    try:
        with (
            _recorded_config(run, live, {"cues_from": other.folder.location} | budget) as config,
            terminal_progress() as progress,
        ):
            run_audit(config, progress, live)
    except RunStoppedError:
        raise
    except AuditError as error:
        raise AuditError(
            f"The cues of {other.folder.location} cannot be added to {run.folder.location}. Repeat its call, with "
            f"the weights that it had, and with cues_from. The cause: {str(error).partition('. ')[0]}."
        ) from None


@contextlib.contextmanager
def audited_model(run: StoredRun, live: Live, changes: dict[str, Any]) -> Iterator[Classifier]:
    """`changes` are options that differ from the run's, such as where its files have moved to."""
    live = replace(live, dataset=audited_dataset(run, live.dataset))
    with _recorded_config(run, live, changes) as config, process_state_kept(), live.lent():
        items = None if live.dataset is None else TorchInputs(live.dataset, config)
        clips = (
            items.clip_set() if items else read_dataset(config.dataset, config.root, config.annotations, config.split)
        )
        model = load_inputs(config, clips, live, run.folder, items).model
        assert model is not None
        yield model.moved_to(choose_device(config.device, device_of(model)))


@contextlib.contextmanager
def _recorded_config(run: StoredRun, live: Live, changes: dict[str, Any]) -> Iterator[RunConfig]:
    """For work in this process. Within, the working folder is that of the run's command, where its paths start."""
    record, last = run.record, run.record.invocations[-1]
    options = {name: value for name, value in last.options.items() if name in RunConfig.model_fields}
    options = {name: value for name, value in options.items() if value is not None and name not in _NOT_REPEATED}
    if options.pop("mask_clips", None):  # those masks are made, and the file that named them may be gone
        options["masks_per_class"] = 0
    changes = changes | {"out": run.folder.location, "workers": 0}
    for name in changes.keys() & {"out", "root", "cues_from", "model"}:
        is_path = name != "model" or Path(changes[name].rpartition(":")[0] or changes[name]).exists()
        changes[name] = files.absolute(changes[name]) if is_path else changes[name]
    config = build_config(None, options | changes)
    if config.dataset == TORCH_DATASET and live.dataset is None:
        raise AuditError(f"{run.folder.location} was made from a torch Dataset. {_IN_PYTHON}")
    if live.model is None and config.model is None and record.model.trained_on is None:
        raise AuditError(f"{run.folder.location} was made from a model in Python. {_IN_PYTHON}")
    with contextlib.chdir(last.working_folder if Path(last.working_folder).is_dir() else os.curdir):
        yield config


def require_same_model(run: StoredRun, model: Classifier, shot: Shot) -> None:
    stored = intact_logits(run.folder, run.record, [shot.clip_id])
    with torch.no_grad():
        now = Scorer(model)(shot.video[None].to(device_of(model)))
    for (_, head), (_, then) in stored.items():
        most = score_tolerance(run.record.model) * max(1e-6, np.ptp(then), np.abs(then).max())
        if (
            head not in now
            or now[head].shape[1] != len(then)
            or not np.abs(now[head][0].cpu().numpy() - then).max() <= most
        ):
            raise AuditError(
                f"The model scores the clip {shot.clip_id!r} otherwise than it did in {run.folder.location}. "
                "If it has been trained since, audit it again, or give the earlier one."
            )
