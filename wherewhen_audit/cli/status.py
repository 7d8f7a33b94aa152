"""`status`: how far a run is, whether it is alive, and where its time goes."""

from typing import TYPE_CHECKING

from wherewhen_audit import api
from wherewhen_audit.cli.console import out
from wherewhen_audit.cli.verdict_options import RunArgument
from wherewhen_audit.text import clock, counted, printable

if TYPE_CHECKING:
    from wherewhen_audit.reports.status import Status

_ACTIVITIES = {
    "decoding": "CPU tasks, alongside the model",
    "preparing": "CPU tasks, and steps that use no model",
    "waiting": "workers with no batch to work on",
    "model": "workers",
    "writing": "the driver, alongside the model",
}


def status(run: RunArgument) -> None:
    """Show how far a run is, and where its time goes."""
    opened = api.open_run(run)
    found = api.status(opened)
    record = found.record
    sampling = record.model.sampling
    _line("Run", run)
    _line("State", found.state)
    _line("Dataset", f"{' '.join(filter(None, [record.dataset.name, record.dataset.split]))}, {record.dataset.root}")
    if record.dataset.where:
        _line("Where", record.dataset.where)
    _line(
        opened.model_word,
        f"{record.model.spec}, {sampling.num_frames} frames {sampling.geometry}",
    )
    if hardware := next((one.hardware for one in reversed(record.invocations) if one.hardware), ""):
        _line("Workers", hardware)
    _print_counts(found, opened.screened_word)
    _print_times(found)


def _print_counts(found: "Status", screened_word: str) -> None:
    counts = found.coverage
    out.print()
    _line(
        screened_word,
        f"{counts['screened']:,} of {counts['planned'] - counts['absent']:,} clips, {counts['pending']:,} pending",
    )
    if counts["absent"]:
        _line("Absent", f"{counted(counts['absent'], 'more clip')} of the plan")
    if proposals := found.record.proposals:
        classes = [{(one.head, one.class_name) for one in proposals if one.is_tried == done} for done in (True, False)]
        _line("Cue tests", f"{len(classes[0] - classes[1]):,} classes done, {len(classes[1]):,} to do")
    if found.record.masks_planned or "explain" in found.record.current:
        _line("Explained", f"{counts['explained']:,} of {max(counts['explained'], found.record.masks_planned):,} clips")
    for row in found.failures:
        _line("Failed", f"{row['clips']:,} {row['error_kind']} in {row['stage']}, such as: {row['example_error']}")


def _print_times(found: "Status") -> None:
    out.print()
    _line("Elapsed", f"{clock(found.seconds['elapsed'])} over {counted(len(found.record.invocations), 'command')}")
    for title, seconds in found.step_seconds.items():
        out.print(f"  {clock(seconds)}  {title}")
    out.print("Time summed over processes:")
    for name, whose in _ACTIVITIES.items():
        out.print(f"  {name:<10}{found.seconds[name]:>10,.1f} s  {whose}", soft_wrap=True)
    if found.bottleneck:
        out.print(found.bottleneck, soft_wrap=True)


def _line(name: str, text: str) -> None:
    out.print(f"{name:<11}{printable(text)}", soft_wrap=True)
