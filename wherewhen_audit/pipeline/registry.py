"""The steps of an audit and of a scan, in the order that they run, and the folder that holds their tables."""

import os
from graphlib import TopologicalSorter

from wherewhen_audit.discovery import declared_in
from wherewhen_audit.pipeline.guesses.try_rivals import TryRivals
from wherewhen_audit.pipeline.steps.step import BatchStep, Step, Survey
from wherewhen_audit.storage.migrations.retired import CONFIRM
from wherewhen_audit.storage.run_folder import RunFolder


def _in_order(package: str) -> list[Step]:
    """Of the steps that may come next, one that needs gradients goes last: it is slow, and the findings do not wait."""
    steps: dict[str, Step] = {one.name: one() for one in declared_in(package, Step)}
    sorter, ready, order = TopologicalSorter({name: step.needs for name, step in steps.items()}), list[str](), []
    sorter.prepare()
    while ready := sorted([*ready, *sorter.get_ready()], key=lambda name: (steps[name].needs_gradients, name)):
        order.append(steps[name := ready.pop(0)])
        sorter.done(name)
    return order


AUDIT_STEPS = _in_order("wherewhen_audit.pipeline.steps")
SCAN_STEPS = _in_order("wherewhen_audit.pipeline.scan.steps")


def run_folder(location: str | os.PathLike[str]) -> RunFolder:
    steps = (*AUDIT_STEPS, *SCAN_STEPS)
    surveys = {step.name: step.schema for step in steps if isinstance(step, Survey)}
    tables = [step.table for step in (*steps, TryRivals()) if isinstance(step, BatchStep)]
    return RunFolder(location, [*tables, CONFIRM], surveys)
