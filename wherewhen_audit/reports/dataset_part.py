"""A run of part of a dataset, in words: the clips that `--where` chose, and those that are absent."""

import shlex

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.run_record import DatasetRecord
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import counted

_ABSENT = """
    select count(*) as clips, (select count(*) from clips) as planned, min(path) as path,
        (select count(*) from absent_classes where head <> 'noun') as classes
    from clips where not present
"""


def is_absence(failure: Row) -> bool:
    """Of a row of `failures`. Nothing has gone wrong with such clips."""
    return (failure["stage"], failure["error_kind"]) == ("screen", "absent")


def present_option(dataset: DatasetRecord) -> str:
    return f"--where {shlex.quote(f'({dataset.where}) and present' if dataset.where else 'present')}"


def part_sentences(run: StoredRun) -> list[str]:
    dataset, sentences, [absent] = run.record.dataset, [], run.rows(_ABSENT)
    if dataset.where:
        sentences.append(f"This is an audit of {dataset.chosen_part}. It says nothing of the others.")
    if absent["clips"]:
        classes = f", with {counted(absent['classes'], 'whole class', 'whole classes')} among them" * bool(
            absent["classes"]
        )
        at_least = "At least " * (absent["planned"] < dataset.audited_clips)  # --limit has left others out
        sentences.append(
            f"{at_least}{counted(absent['clips'], 'more clip is', 'more clips are')} absent{classes}. "
            f"One is {absent['path']}. "
            f"To audit just those on disk, which a gate can then judge, add {present_option(dataset)}."
        )
    return sentences
