"""`confirm`: finds a stored run's model and videos again, and tests its flagged classes by editing."""

import contextlib
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.process_state import process_state_kept
from wherewhen_audit.pipeline.config_file import build_config, tidied
from wherewhen_audit.pipeline.inputs import Inputs, prepare_inputs
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.session import Session
from wherewhen_audit.pipeline.steps.confirm import Confirm
from wherewhen_audit.queries.class_lookup import ClassKey
from wherewhen_audit.schemas.config import OPTIONS, RunConfig, options_about
from wherewhen_audit.schemas.run_record import TORCH_DATASET, Invocation
from wherewhen_audit.storage.run_folder import RunFolder


def run_confirm(
    folder: RunFolder, classes: Collection[ClassKey], options: Mapping[str, Any], progress: Progress
) -> None:
    """`options` are a run's: where its inputs now are, and hardware."""
    last = folder.read_record().invocations[-1]
    record = folder.read_record()
    is_live = record.model.family == "user" and not (last.options.get("model") or options.get("model"))
    if is_live or record.dataset.name == TORCH_DATASET:
        raise AuditError(f"{folder.location} was made from Python objects, which a command cannot find again.")
    if record.model.multi_label_heads:
        raise AuditError(f"{folder.location} is a multi-label audit, which confirm does not test.")
    with process_state_kept():
        config, inputs = _find_inputs(last, {**options, "out": folder.location})
        if inputs.dataset.annotations_sha256 != record.dataset.annotations_sha256:
            raise AuditError("The annotations have changed since the run. Repeat the run's command first.")
        with Session("confirm", config, replace(inputs, out=folder.location), progress).opened() as session:
            # The stored paths still start where they did, whichever folder this command runs in.
            session.record.invocations[-1].working_folder = last.working_folder
            setup = session.set_up(Confirm(classes))
            by_id = {clip.clip_id: clip for clip in inputs.clips}  # the videos may have moved
            planned = folder.read_plan()["clip_id"].to_pylist()
            session.save_plan([by_id[clip_id] for clip_id in planned])
            session.complete(setup, setup.stage.choose(session, [setup]))


def _find_inputs(last: Invocation, options: Mapping[str, Any]) -> tuple[RunConfig, Inputs]:
    """The last command's paths are read from the folder that it ran in."""
    values = {name: last.options.get(OPTIONS[name].also or name) for name in options_about("data", "model")}
    for name, value in options.items():
        values[name] = _from_here(tidied(name, value)) if OPTIONS[name].text == "path" else value
    config = build_config(None, values | {"masks_per_class": 0})
    try:
        with contextlib.chdir(last.working_folder if Path(last.working_folder).is_dir() else os.curdir):
            return config, prepare_inputs(config)
    except AuditError as error:
        raise AuditError(
            f"{error} confirm needs the run's model and videos. If they have moved, give --model, --root, "
            "--annotations or --classes."
        ) from error


def _from_here(spec: str) -> str:
    """A path, or the path within a model's SPEC, made absolute."""
    prefix = "hf:" if spec.startswith("hf:") else ""
    path = Path(spec.removeprefix(prefix))
    return f"{prefix}{path.absolute()}" if path.exists() or ".py:" in spec else spec
