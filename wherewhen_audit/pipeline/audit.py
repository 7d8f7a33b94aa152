"""An audit: its inputs, then every step in turn. The same call resumes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wherewhen_audit.models.diagnosis import gradient_error
from wherewhen_audit.models.process_state import process_state_kept
from wherewhen_audit.pipeline.engine.flow import run_steps
from wherewhen_audit.pipeline.engine.session import Session
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.inputs.kept_choices import with_kept_choices
from wherewhen_audit.pipeline.inputs.prepare import prepare_inputs
from wherewhen_audit.pipeline.precision_choice import with_precision
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.registry import AUDIT_STEPS, run_folder
from wherewhen_audit.reports.html.sections import example_clip_ids
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.storage.run_folder import RunFolder


def run_audit(
    config: RunConfig, progress: Progress, live: Live | None = None, examples: dict[str, np.ndarray] | None = None
) -> RunFolder:
    """`examples` is given the frames that a report will show, as far as they are at hand."""
    with open_audit("run", config, progress, live or Live()) as session:
        run_steps(session, AUDIT_STEPS)
        if examples is not None and session.cache.decodings and config.dataset != TORCH_DATASET:  # which keeps its own
            examples |= session.frames_at_hand(example_clip_ids(session.stored_run()))
    return session.folder


@contextmanager
def open_audit(command: str, config: RunConfig, progress: Progress, live: Live) -> Iterator[Session]:
    folder = run_folder(config.run_location)
    config = with_kept_choices(config, folder, progress.note)
    with process_state_kept(), live.lent():
        with progress.waiting("Reading the dataset and loading the model"):
            inputs = with_precision(prepare_inputs(config, folder, live, progress.note), config, folder)
            if inputs.why_no_gradient and command == "evaluate":
                raise gradient_error(inputs.why_no_gradient)
            config = config.without_masks() if inputs.why_no_gradient else config
            session = Session(command, config, inputs, folder, progress)
        del inputs  # so that the session can let go of the model, where workers build their own
        with session.opened():
            yield session
