"""`report`: the HTML report of a stored run, and the ending that `run` and `demo` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.scan import LeakGateOption, report_scan
from wherewhen_audit.cli.summary import print_summary
from wherewhen_audit.cli.verdict_options import ExcuseOption, RunArgument, ThresholdOption, open_with_options
from wherewhen_audit.errors import AuditError, ExitCode
from wherewhen_audit.text import printable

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
        int, typer.Option(metavar="N", min=0, help="Show example clips for the N classes that matter most.")
    ] = 20,
    examples_for: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Show them for this class, or HEAD:CLASS, instead. May be repeated."),
    ] = None,
    root: MovedRootOption = None,
    threshold: ThresholdOption = None,
    excuse: ExcuseOption = None,
    fail_on_shortcuts: Annotated[
        bool,
        typer.Option(
            "--fail-on-shortcuts",
            help="Exit with 1 if a shortcut is suspected, or 3 if clips are still to be screened.",
        ),
    ] = False,
    fail_on_proven: Annotated[
        bool,
        typer.Option(
            "--fail-on-proven", help="Exit with 1 if a shortcut is proven, or 3 unless every class's cues were tested."
        ),
    ] = False,
    fail_on_leaks: LeakGateOption = False,
) -> None:
    """Write a run's report as one HTML file. Needs no model."""
    opened = open_with_options(run, threshold, excuse)
    if fail_on_shortcuts or fail_on_proven:
        opened.require_audit("a gate on shortcuts")
    if opened.record.is_scan:
        report_scan(opened, out, fail_on_leaks=fail_on_leaks)
        return
    if fail_on_leaks:
        raise AuditError(f"{run} is an audit, and --fail-on-leaks needs a scan. Run `wherewhen-audit scan`.")
    built, location = api.write_report(opened, out, examples=examples, examples_for=examples_for or [], root=root)
    _print_location(built, location)
    if fail_on_proven and built.proven:
        console.err.print(f"Proven shortcuts: {printable('; '.join(built.proven))}.", soft_wrap=True)
        raise typer.Exit(int(ExitCode.SHORTCUTS_FOUND))
    if fail_on_shortcuts:
        _print_gate(built)
    if fail_on_proven:
        built.require_every_class_tested()
        console.out.print("No proven shortcut.")


def finish(run: "Run") -> None:
    """Print the run's summary, write its report into it, and print the report's path."""
    print_summary(run)
    _print_location(*api.write_report(run))


def _print_location(built: "Report", location: str) -> None:
    if missing := built.missing_pictures:
        console.err.print(
            f"Pictures are missing for {len(missing)} of the example clips. {printable(next(iter(missing.values())))} "
            "If the videos have moved, give `report` their folder with --root.",
            soft_wrap=True,
        )
    console.out.print(f"Report: {location}", soft_wrap=True)


def _print_gate(built: "Report") -> None:
    if not built.passes_gate():
        console.err.print(f"Suspected shortcuts: {printable(', '.join(built.shortcuts))}.", soft_wrap=True)
        raise typer.Exit(int(ExitCode.SHORTCUTS_FOUND))
    if built.judged_classes:
        console.out.print(f"No suspected shortcut (classes judged: {built.judged_classes:,}).")
    else:
        console.err.print("No class could be judged, so this pass says nothing about shortcuts.")
