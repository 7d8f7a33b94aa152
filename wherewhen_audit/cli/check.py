"""`check`: a preflight of a run on a few clips."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from wherewhen_audit import api
from wherewhen_audit.cli.console import out
from wherewhen_audit.cli.options import run_options
from wherewhen_audit.errors import AuditError, ExitCode
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.text import printable

_STYLES = {"ok": "green", "note": "cyan", "warning": "bold yellow", "problem": "bold red"}
_SHEET_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


@run_options
def check(
    config: RunConfig,
    sample: Annotated[int, typer.Option(metavar="N", min=1, max=500, help="Clips to decode and classify.")] = 40,
    contact_sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Save a picture of some clips as the model sees them.")
    ] = None,
) -> None:
    """Try a run on a few clips, and forecast its time and disk."""
    if contact_sheet and contact_sheet.suffix.lower() not in _SHEET_SUFFIXES:
        raise AuditError(f"--contact-sheet {contact_sheet}: give a name that ends in {', '.join(_SHEET_SUFFIXES)}.")
    api.own_the_process()
    preflight, levels = api.check(config, sample), Counter[str]()
    for finding in preflight.findings():
        levels[finding.level] += 1
        heading = (f"{finding.level:<8}", _STYLES[finding.level]), (f"{finding.topic:<12}", "bold")
        out.print(Text.assemble(*heading, printable(finding.text)), soft_wrap=True)
    if contact_sheet and preflight.seen:
        preflight.save_contact_sheet(contact_sheet)
        out.print(f"Contact sheet: {contact_sheet}", soft_wrap=True)
    if levels["problem"]:
        out.print("\nNot ready: put the problems right first.")
        raise typer.Exit(int(ExitCode.BAD_INPUT))
    ready = "Ready, if the warnings are as you expect." if levels["warning"] else "Ready."
    out.print(f"\n{ready} Give the same dataset and model options to `wherewhen-audit run`.", soft_wrap=True)
