"""`status`: how far a run is, whether it is alive, and where its time goes."""

from typing import TYPE_CHECKING

from wherewhen_audit import api
from wherewhen_audit.cli.console import out
from wherewhen_audit.cli.verdict_options import RunArgument
from wherewhen_audit.text import clock, printable

if TYPE_CHECKING:
    from wherewhen_audit.reports.status import Status
    from wherewhen_audit.schemas.run_record import RunRecord

_ACTIVITIES = {
    "decoding": "CPU tasks, alongside the model",
    "waiting": "workers with no batch to work on",
    "model": "workers",
    "writing": "the driver, alongside the model",
}
_STARVED_SHARE = 0.2


def status(run: RunArgument) -> None:
    """Show how far a run is, and where its time goes."""
    found = api.status(api.open_run(run))
    record = found.record
    sampling = record.model.sampling
    _line("Run", run)
    _line("State", found.state)
    _line("Dataset", f"{' '.join(filter(None, [record.dataset.name, record.dataset.split]))}, {record.dataset.root}")
    _line(
        "Encoder" if record.is_scan else "Model",
        f"{record.model.spec}, {sampling.num_frames} frames {sampling.geometry}",
    )
    if hardware := next((one.hardware for one in reversed(record.invocations) if one.hardware), ""):
        _line("Workers", hardware)
    _print_counts(found)
    _print_times(record)


def _print_counts(found: "Status") -> None:
    counts = found.coverage
    out.print()
    _line(
        "Scanned" if found.record.is_scan else "Screened",
        f"{counts['screened']:,} of {counts['planned']:,} clips, {counts['pending']:,} pending",
    )
    if not found.record.is_scan:
        _line("Explained", f"{counts['explained']:,} of {max(counts['explained'], found.record.masks_planned):,} clips")
    for row in found.failures:
        _line("Failed", f"{row['clips']:,} {row['error_kind']} in {row['stage']}, such as: {row['example_error']}")


def _print_times(record: "RunRecord") -> None:
    seconds = {name: sum(one.seconds.get(name, 0) for one in record.invocations) for name in [*_ACTIVITIES, "elapsed"]}
    commands = len(record.invocations)
    out.print()
    _line("Elapsed", f"{clock(seconds['elapsed'])} over {commands} command{'s' * (commands > 1)}")
    out.print("Time summed over processes:")
    for name, whose in _ACTIVITIES.items():
        out.print(f"  {name:<9}{seconds[name]:>10,.1f} s  {whose}", soft_wrap=True)
    if seconds["waiting"] > max(60, _STARVED_SHARE * (seconds["waiting"] + seconds["model"])):
        out.print("The workers often wait for frames. More CPUs, or videos on a faster disk, would help.")


def _line(name: str, text: str) -> None:
    out.print(f"{name:<11}{printable(text)}", soft_wrap=True)
