"""`report`: the HTML report of a stored run, and the ending that `run` and `demo` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.scan import LeakGateOption, end_scan
from wherewhen_audit.cli.summary import print_gated_part, print_summary
from wherewhen_audit.cli.verdict_options import (
    AllowMissingOption,
    ExcuseOption,
    RunArgument,
    ThresholdOption,
    open_with_options,
)
from wherewhen_audit.errors import AuditError, ExitCode
from wherewhen_audit.text import counted, printable

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.run import Run
    from wherewhen_audit.reports.html.document import Report

MovedRootOption = Annotated[
    str | None,
    typer.Option("--root", metavar="DIR", help="Where the videos are now, if they have moved since the run."),
]


def report(
    run: RunArgument,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Default: report.html in the run.")] = None,
    examples: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, help="Show example clips for the N classes that matter most; 0 for no pictures."
        ),
    ] = 20,
    examples_for: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Show them for this class, or HEAD:CLASS, instead. May be repeated."),
    ] = None,
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Also save the figures, as PDF and SVG.")] = None,
    root: MovedRootOption = None,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
    fail_on_shortcuts: Annotated[
        bool,
        typer.Option(
            "--fail-on-shortcuts",
            help="Exit with 1 if a shortcut is proven or a class needs no motion, or 3 unless the audit is whole.",
        ),
    ] = False,
    fail_on_proven: Annotated[
        bool,
        typer.Option(
            "--fail-on-proven", help="Exit with 1 if a shortcut is proven, or 3 unless every class's cues were tested."
        ),
    ] = False,
    fail_unless_ruled_out: Annotated[
        bool,
        typer.Option("--fail-unless-ruled-out", help="Exit with 1 if a shortcut is proven, or 3 if any is undecided."),
    ] = False,
    fail_on_leaks: LeakGateOption = False,
    allow_missing: AllowMissingOption = 0,
) -> None:
    """Write a run's report as one HTML file. Needs no model."""
    opened = open_with_options(run, threshold, excuse)
    if is_gated := fail_on_shortcuts or fail_on_proven or fail_unless_ruled_out:
        opened.require_audit("a gate on shortcuts")
    if figures:
        opened.require_audit("--figures")
    if opened.record.kind == "scan":
        location = opened.report(out, examples=examples, examples_for=examples_for or [])
        end_scan(opened, location, allow_missing, fail_on_leaks=fail_on_leaks)
        return
    if fail_on_leaks:
        raise AuditError(f"{run} is an audit, and --fail-on-leaks needs a scan. Run `wherewhen-audit scan`.")
    built, location = api.write_report(opened, out, examples=examples, examples_for=examples_for or [], root=root)
    _print_location(built, location)
    if figures:
        console.out.print(
            f"{counted(len(api.write_figures(opened, figures)), 'figure file')}: {figures}", soft_wrap=True
        )
    if is_gated:
        _gate(opened, allow_missing, verdicts=fail_on_shortcuts, cues=fail_on_proven, decided=fail_unless_ruled_out)


def finish(run: "Run") -> None:
    """Print the run's summary, write its report into it, and print the report's path."""
    print_summary(run)
    with api.progress_shown() as progress, progress.waiting("Writing the report"):
        written = api.write_report(run)
    _print_location(*written)


def _print_location(built: "Report", location: str) -> None:
    if missing := built.missing_pictures:
        console.err.print(
            f"Pictures are missing for {len(missing)} of the example clips. {printable(next(iter(missing.values())))} "
            "If the videos have moved, give `report` their folder with --root.",
            soft_wrap=True,
        )
    console.out.print(f"Report: {location}", soft_wrap=True)


def _gate(run: "Run", allow_missing: float, *, verdicts: bool, cues: bool, decided: bool) -> None:
    summary = api.summarise(run)
    print_gated_part(run)
    proven = [f"{row['class_name']}, {row['description']}" for row in summary.findings.shortcuts]
    motionless = [row["class_name"] for row in summary.classes if row["needs_no_motion"] and verdicts]
    if proven or motionless:
        found = (
            f"Proven shortcuts: {'; '.join(proven)}."
            if proven
            else f"No motion is needed for: {', '.join(motionless)}."
        )
        console.err.print(printable(found), soft_wrap=True)
        raise typer.Exit(int(ExitCode.SHORTCUTS_FOUND))
    api.require_complete(run, allow_missing, verdicts=verdicts, cues=cues, decided=decided)
    if verdicts:
        judged = sum(row["head"] != "noun" and row["reliance_low"] is not None for row in summary.classes)
        console.out.print(f"No shortcut is proven, and no class is known without motion (classes judged: {judged:,}).")
    if decided:
        console.out.print(
            "Every cue is ruled out, not seen or allowed, in each class that the clips are labelled with."
        )
    elif cues:
        doubt = " Some cues are undecided, and --fail-unless-ruled-out fails on those."
        console.out.print(f"No proven shortcut.{doubt * bool(summary.findings.outcomes.undecided)}", soft_wrap=True)
