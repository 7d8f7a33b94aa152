"""What is proven, what is ruled out and what is undecided: `cue_outcomes`, summed up for a first screen."""

import math
from collections import Counter
from dataclasses import dataclass

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import counted

OUTCOMES = ("proven", "ruled_out", "not_seen", "allowed", "undecided")

_PRESENT = "(from cue_outcomes anti join absent_classes using (head, class_name)) as cue_outcomes"
_CLASSES = """
    select class_name, finding, ruled_out_below, more_recordings
    from class_findings left join (
        select head, class_name,
            if(count_if(outcome = 'undecided') = count(more_recordings), max(more_recordings), null) as more_recordings
        from cue_outcomes group by head, class_name
    ) using (head, class_name)
    where head <> 'noun' order by more_recordings, class_name
"""
_KINDS = f"""
    select kind, {", ".join(f"count_if(outcome = '{one}')::integer as {one}" for one in OUTCOMES)},
        max(effect_high) filter (outcome = 'ruled_out') as bound
    from {_PRESENT} where head <> 'noun' group by kind having bool_or(outcome <> 'allowed')
    order by proven desc, undecided desc, kind
"""
# Rows with the same reason are told once. The others follow, from the cue that has changed most answers.
_REASONS = f"""
    select why, list(distinct class_name order by class_name) as classes,
        list(distinct cue_outcomes.kind order by cue_outcomes.kind) as kinds
    from {_PRESENT} left join shortcuts using (head, class_name, cue_id)
    where {{}} group by why
    order by len(classes) desc, max(greatest(recall_lost, others_captured)) desc, classes, why
"""
_IS_EXCUSED = """exists (
    from excuses where (excuses.head, excuses.class_name, coalesce(excuses.kind, cue_outcomes.kind))
        = (cue_outcomes.head, cue_outcomes.class_name, cue_outcomes.kind)
)"""
_FINDINGS = {
    "shortcut": ("rests on a shortcut", "rest on a shortcut"),
    "weakness": ("has a weakness", "have a weakness"),
    "cleared": ("is cleared", "are cleared"),
    "excused": ("is excused", "are excused"),
    "undecided": ("is undecided", "are undecided"),
}


@dataclass(frozen=True)
class Outcomes:
    headline: str
    lead: str
    kinds: list[list[str]]  # a table: each kind, and how many classes have each outcome
    undecided: list[str]  # a line for each reason
    excused: list[str]

    headings = tuple(one.replace("_", " ").capitalize() for one in OUTCOMES)


def read_outcomes(run: StoredRun) -> Outcomes:
    classes = run.rows(_CLASSES)
    findings = Counter(row["finding"] for row in classes)
    counts = [
        f"{findings[finding]:,} {words[findings[finding] > 1]}"
        for finding, words in _FINDINGS.items()
        if findings[finding]
    ]
    return Outcomes(
        f"Of {counted(len(classes), 'class', 'classes')}, {_listed(counts)}",
        " ".join([*_lead(classes, findings), *_sought(run)]),
        [[row["kind"], *(_cell(row, one) for one in OUTCOMES)] for row in run.rows(_KINDS)],
        reasons(run, "outcome = 'undecided'"),
        reasons(run, _IS_EXCUSED),
    )


def reasons(run: StoredRun, condition: str) -> list[str]:
    """Of the rows of `cue_outcomes` that meet it."""
    return [
        f"{_named(row['classes'])} ({', '.join(row['kinds'])}): {row['why']}"
        for row in run.rows(_REASONS.format(condition))
    ]


def _points(share: float) -> int:
    """Of an upper bound, so rounded up."""
    return math.ceil(100 * share)


def _cell(row: Row, outcome: str) -> str:
    bound = f" (at most {_points(row['bound'])} points)" if outcome == "ruled_out" and row[outcome] else ""
    return f"{row[outcome]:,}{bound}"


def _named(classes: list[str]) -> str:
    return ", ".join(classes) if len(classes) <= 4 else f"{', '.join(classes[:3])} and {len(classes) - 3:,} more"


def _sought(run: StoredRun) -> list[str]:
    kinds = sorted(run.record.cue_kinds, key=lambda kind: -kind.layer)
    words = list(dict.fromkeys(kind.words for kind in kinds if kind.origin == "pixels" and kind.can_be_shortcut))
    return [f"The audit looks for {_listed(words)}."] if words else []


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _lead(classes: list[Row], findings: Counter[str]) -> list[str]:
    lead = ["A shortcut is a cue, other than the action, that changes the model's answer when it is edited in or out."]
    if findings["weakness"]:
        lead.append("A weakness is such a cue that does not mark the class's clips.")
    if bounds := [
        row["ruled_out_below"] for row in classes if row["finding"] == "cleared" and row["ruled_out_below"] is not None
    ]:
        lead.append(
            f"In a cleared class, no cue that was seen can cost more than {_points(max(bounds))} points, "
            "apart from the actor and what is excused."
        )
    if findings["undecided"]:
        lead.append("An undecided class may rest on a shortcut.")
    for row in [row for row in classes if row["finding"] == "undecided" and row["more_recordings"]][:1]:
        lead.append(f"{row['class_name']} needs about {counted(row['more_recordings'], 'more recording')}.")
    return lead
