"""`check`: a preflight of a run on a few clips."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from wherewhen_audit.cli.console import out
from wherewhen_audit.cli.options import run_options
from wherewhen_audit.errors import AuditError, ExitCode
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage.atomic import save_output
from wherewhen_audit.text import printable

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.check.preflight import SeenClip

_STYLES = {"ok": "green", "note": "cyan", "warning": "bold yellow", "problem": "bold red"}
_SHEET_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf")
_SHEET_CLIPS = 8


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
    from wherewhen_audit.pipeline.check.preflight import Preflight

    preflight, levels = Preflight(config, sample), Counter[str]()
    for finding in preflight.findings():
        levels[finding.level] += 1
        heading = (f"{finding.level:<8}", _STYLES[finding.level]), (f"{finding.topic:<12}", "bold")
        out.print(Text.assemble(*heading, printable(finding.text)), soft_wrap=True)
    if contact_sheet and preflight.seen:
        _save_sheet(preflight.seen, contact_sheet)
    if levels["problem"]:
        out.print("\nNot ready: put the problems right first.")
        raise typer.Exit(int(ExitCode.BAD_INPUT))
    ready = "Ready, if the warnings are as you expect." if levels["warning"] else "Ready."
    out.print(f"\n{ready} Give the same dataset and model options to `wherewhen-audit run`.", soft_wrap=True)


def _save_sheet(seen: list["SeenClip"], path: Path) -> None:
    from wherewhen_audit.reports.figures.contact_sheet import Strip, contact_sheet

    strips = []
    for item in (seen[::2] + seen[1::2])[:_SHEET_CLIPS]:  # the sample comes in pairs of one class
        label = ", ".join(item.clip.labels.values()) or "none"
        caption = f"label: {label}   predicted: {', '.join(item.predicted.values())}   clip: {item.clip.clip_id}"
        strips.append(Strip(printable(caption), item.decoded.frames, item.decoded.frame_times))
    save_output(path, contact_sheet(strips, path.suffix[1:].lower()))
    out.print(f"Contact sheet: {path}", soft_wrap=True)
