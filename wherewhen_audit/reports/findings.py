"""What an audit found, in the words that the terminal, the report and a notebook all use."""

from dataclasses import dataclass, replace

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.dataset_part import is_absence, part_sentences
from wherewhen_audit.reports.next_steps import NextStep, after_audit
from wherewhen_audit.reports.outcomes import Outcomes, read_outcomes
from wherewhen_audit.schemas.model_card import NO_CLASS
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import counted, first_few

_LOW_ACCURACY = 0.5
_CLASSES = "from class_findings where head <> 'noun'"
_UNNAMED = """
    select head, count(*) filter (predicted = ?) as unnamed, count(*) as answers
    from predictions group by head having unnamed > 0 order by head
"""


@dataclass(frozen=True)
class Findings:
    headline: str
    lead: str  # what that means
    outcomes: Outcomes
    shortcuts: list[Row]  # the proven ones, the costliest first, each with its `certainty` in words
    next_steps: list[NextStep]
    motionless: list[Row]  # the classes that need no motion and have no proven cue
    doubts: list[str]

    @property
    def motionless_headline(self) -> str:
        return f"{counted(len(self.motionless), 'class needs', 'classes need')} no motion, with no proven cue"

    motionless_meaning = "A still frame is enough for the model. That is a fault only if the look should not decide."


def read_findings(run: StoredRun, location: str | None = None) -> Findings:
    """`location` is what the next steps are to call the run."""
    [coverage], classes = run.rows("from coverage"), run.rows(_CLASSES)
    shortcuts = [row | {"certainty": _certainty(row)} for row in run.rows("from shortcuts where proven")]
    motionless = [row for row in classes if row["needs_no_motion"] and not row["rests_on"]]
    outcomes = read_outcomes(run)
    is_tested = bool(shortcuts) or bool(run.rows("from cue_coverage where tested"))
    steps = after_audit(
        location or run.folder.location,
        has_shortcuts=bool(shortcuts),
        is_unfinished=coverage["pending"] or not coverage["screened"] or run.has_unfinished_cue_tests(),
        is_tested=is_tested,
        has_undecided=bool(outcomes.undecided),
    )
    return Findings(
        *((outcomes.headline, outcomes.lead) if is_tested else _why_untested(run, coverage, classes)),
        outcomes if is_tested else replace(outcomes, kinds=[]),
        shortcuts,
        steps,
        motionless,
        [
            *part_sentences(run),
            *_missing_work(run, coverage),
            *_leaks(run),
            *_weak_evidence(run, classes),
            *run.record.notes,
        ],
    )


def _certainty(row: Row) -> str:
    effects = {"recall_lost": ("recall lost", "clips"), "others_captured": ("others captured", "other_clips")}
    parts = [
        f"{words} {max(0, row[f'{name}_low']):.0%} to {row[f'{name}_high']:.0%} ({counted(row[clips], 'clip')})"
        for name, (words, clips) in effects.items()
        if row[f"{name}_low"] is not None and row[name] >= 0.1
    ]
    return f"95% intervals, net of the control: {'; '.join(parts)}."


def _why_untested(run: StoredRun, coverage: Row, classes: list[Row]) -> tuple[str, str]:
    if not coverage["screened"]:
        return "No clip has been scored", "There is nothing to judge yet."
    if not classes:
        return "Nothing was judged: the clips have no labels", "Predictions and masks need none, but findings do."
    if "propose" not in run.record.current or run.has_unfinished_cue_tests():
        return "Shortcuts were not tested", "Clips are edited once all have been scored, unless --skip-cues is given."
    return "Shortcuts were not tested", "That takes 8 clips of a class from 4 source groups, each one recording."


def _missing_work(run: StoredRun, coverage: Row) -> list[str]:
    record, doubts, failures = run.record, [], run.rows("from failures")
    masks_left = (
        record.masks_planned - coverage["explained"] - sum(f["clips"] for f in failures if f["stage"] == "explain")
    )
    if coverage["pending"] or not coverage["planned"]:
        left = f"{coverage['pending']:,} of {counted(coverage['planned'], 'clip')}"
        doubts.append(f"This run is partial. Not yet scored: {left}, so the findings may change.")
    elif masks_left > 0:
        doubts.append(f"This run is partial. Every clip is scored, but {counted(masks_left, 'mask pair')} are to come.")
    if 0 < coverage["planned"] < record.dataset.audited_clips:
        whose = "chosen" if record.dataset.where else "dataset's"
        doubts.append(f"Only {coverage['planned']:,} of the {whose} {record.dataset.audited_clips:,} clips are in it.")
    if run.rows("from cue_proposals where origin <> 'given' and not is_whole"):
        doubts.append("Some cue tests have failed or are still to do, so a shortcut may be missing.")
    doubts += [
        f"{name} is not tested on every class. Repeat the run's command with the option that gave it, or withdraw it."
        for name in run.unfinished_suspicions()
    ]
    return doubts + [
        f"{counted(row['clips'], 'clip')} failed in {row['stage']} ({row['error_kind']}), such as "
        f"{row['example_clip_id']}: {row['example_error']}"
        for row in failures
        if not is_absence(row)
    ]


def _leaks(run: StoredRun) -> list[str]:
    return [
        f"Top-1 {row['head']} accuracy is {row['accuracy']:.1%} on the {counted(row['clips'], 'clip')} "
        f"{'with a' if row['is_leaked'] else 'with no'} relative in the training split."
        for row in run.rows("from accuracy_by_leak")
    ]


def _weak_evidence(run: StoredRun, classes: list[Row]) -> list[str]:
    doubts = [
        f"The model gets only {row['accuracy']:.0%} of the {row['head']} labels right. If you expect more, "
        "`check` tries other class orders and preprocessing."
        for row in run.rows("from head_accuracy where accuracy < ?", [_LOW_ACCURACY])
    ]
    doubts += [
        f"{row['unnamed']:,} of its {row['answers']:,} {row['head']} answers name no class, and count as wrong."
        for row in run.rows(_UNNAMED, [NO_CLASS])
    ]
    unjudged = [row["class_name"] for row in classes if row["verdict"] not in ("appearance", "mixed", "motion")]
    if unjudged and run.record.model.has_scores:
        count = counted(len(unjudged), "class", "classes")
        doubts.append(f"The clips do not settle whether motion is needed in {count} ({first_few(unjudged)}).")
    [masks] = run.rows("select count(*) filter (not informative) as empty, count(*) as made from explanations")
    if masks["empty"]:
        doubts.append(
            f"{masks['empty']:,} of {counted(masks['made'], 'mask')} of where the model looks are left out: "
            "an empty or a random mask does as well."
        )
    return doubts
