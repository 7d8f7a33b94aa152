"""`run`: the audit, then its summary and report."""

from wherewhen_audit.cli.options import run_options
from wherewhen_audit.schemas.config import RunConfig


@run_options
def run(config: RunConfig) -> None:
    """Audit a model on a dataset. The same command resumes."""
    from wherewhen_audit.cli.progress import terminal_progress
    from wherewhen_audit.cli.report import finish
    from wherewhen_audit.pipeline.audit import run_audit

    with terminal_progress() as progress:
        folder = run_audit(config, progress)
    finish(folder.location)
