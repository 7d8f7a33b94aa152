"""What a run found, in the few figures that end a command."""

from dataclasses import dataclass

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.findings import Findings, read_findings
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.schemas.tables import Row

_EXAMPLE = """
    select clip_id from explanations
    where informative is not false and not starts_with(clip_id, '-')
    order by clip_id in (select clip_id from predictions where correct and list_contains(?, label)) desc, clip_id
    limit 1
"""


@dataclass(frozen=True)
class Summary:
    coverage: Row
    findings: Findings
    classes: list[Row]  # of `class_findings`
    accuracy: dict[str, Row]  # by head
    next_commands: list[list[str]]


def summarise(run: StoredRun) -> Summary:
    [coverage] = run.rows("from coverage")
    classes = run.rows("from class_findings")
    flagged = [row for row in classes if row["rests_on"] or row["needs_no_motion"]]
    location = run.folder.location
    commands = [["sql", location, "classes_by_reliance"]] if run.rows("from classes_by_reliance limit 1") else []
    if run.rows("from shortcuts where proven"):
        commands += [["challenge", location, "--out", "challenge"]] * (run.record.dataset.name != TORCH_DATASET)
    for row in run.rows(_EXAMPLE, [[row["class_name"] for row in flagged]]):
        commands.append(["show", location, row["clip_id"], "--out", "clip.png"])
    accuracy = {row["head"]: row for row in run.rows("from head_accuracy")}
    return Summary(coverage, read_findings(run), classes, accuracy, [*commands, ["sql", location]])
