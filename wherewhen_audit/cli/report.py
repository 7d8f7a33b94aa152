"""`report`: the HTML report of a stored run, and the ending that `run` and `demo` share."""

from typing import Annotated

import typer

from wherewhen_audit.cli.console import out as console
from wherewhen_audit.cli.verdict_options import ExcuseOption, ThresholdOption, open_with_options


def report(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run's folder or S3 URI.")],
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
) -> None:
    """Write a run's report as one HTML file. Needs no model."""
    from wherewhen_audit.reports.document import REPORT_NAME, build_report

    opened = open_with_options(run, threshold, excuse)
    opened.folder.write_bytes(REPORT_NAME, build_report(opened).encode())
    console.print(f"Report: {run.rstrip('/')}/{REPORT_NAME}", soft_wrap=True)


def finish(location: str) -> None:
    """Print the run's summary, write its report into it, and print the report's path."""
    from wherewhen_audit.cli.summary import print_summary

    print_summary(open_with_options(location, None, None))
    report(location)
