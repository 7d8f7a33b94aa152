"""`run`: the audit, then its summary and report."""

from wherewhen_audit import api
from wherewhen_audit.cli.options import run_options
from wherewhen_audit.cli.report import finish
from wherewhen_audit.schemas.config import RunConfig


@run_options
def run(config: RunConfig) -> None:
    """Audit a model on a dataset. The same command resumes."""
    finish(api.run(config))
