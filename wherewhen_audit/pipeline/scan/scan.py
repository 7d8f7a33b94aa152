"""A scan: its inputs, then every step in turn. The same call resumes."""

from wherewhen_audit.models.process_state import process_state_kept
from wherewhen_audit.pipeline.engine.flow import run_steps
from wherewhen_audit.pipeline.engine.session import Session
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.registry import SCAN_STEPS, run_folder
from wherewhen_audit.pipeline.scan.inputs import prepare_scan
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage.run_folder import RunFolder


def run_scan(config: RunConfig, progress: Progress, live: Live | None = None) -> RunFolder:
    folder = run_folder(config.run_location)
    with process_state_kept():
        with progress.waiting("Reading the dataset and loading the encoder"):
            session = Session("scan", config, prepare_scan(config, folder, live or Live()), folder, progress)
        with session.opened():
            run_steps(session, SCAN_STEPS)
    return folder
