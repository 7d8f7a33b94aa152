"""Did the fix work? Two runs' verdicts on the clips that they share, and the paired change in each class."""

from dataclasses import dataclass, replace

import pyarrow as pa

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.database import Database, keeping_ctrl_c
from wherewhen_audit.queries.library import read_sql
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.queries.same_clips import require_same_clips
from wherewhen_audit.schemas.tables import Row

_OUTCOMES = "select clip_id, head, label, correct, source_group from predictions where label is not null"
_RANKED = {
    "verdicts": "from class_verdicts",
    "hits": "select clip_id, head, label, correct, source_group from probe_predictions where probe = 'intact'",
    "replicates": "from reliance_replicates join model_classes using (head, class_index)",
    "kappas": "from class_recalls join model_classes using (head, class_index) where probe = 'intact'",
}
_INTACT_ANSWERS = """(
    select head, a.source_group, a.correct as is_right_a, b.correct as is_right_b
    from outcomes_a as a join outcomes_b as b using (clip_id, head, label)
)"""


@dataclass(frozen=True)
class Comparison:
    changes: pa.Table  # one row per head and class
    shared_clips: int
    labelled_clips: tuple[int, int]  # screened, in each run
    accuracy: list[Row]  # for each head, on the intact clips
    tables: Database  # that these were read from

    @property
    def worse_classes(self) -> list[Row]:
        """Every one that has lost a clip, the worst first."""
        worse = (row for row in self.changes.to_pylist() if (row["accuracy_change"] or 0) < 0)
        return sorted(worse, key=lambda row: row["accuracy_change"])


@keeping_ctrl_c()
def compare_runs(first: StoredRun, second: StoredRun) -> Comparison:
    """Classes meet by name, and the first run's source groups hold for both."""
    runs = {"a": first, "b": second}
    outcomes = {side: run.arrow(_OUTCOMES) for side, run in runs.items()}
    both = Database(first.database.snapshot, first.thresholds, first.excuses)
    for side, table in outcomes.items():
        both.load(f"outcomes_{side}", table)
    plan = both.arrow(read_sql("comparison/shared_plan"))
    if not len(plan):
        raise AuditError(
            f"{first.folder.location} and {second.folder.location} have screened no clip with the same id and label. "
            "Audit both models on the same dataset and split."
        )
    require_same_clips(first, second, plan["clip_id"].to_pylist())
    both.load("shared_plan", plan)
    for side, run in runs.items():
        for name, table in _rank_on(run, plan).items():
            both.load(f"{name}_{side}", table)
    in_first, in_second = (len(table["clip_id"].unique()) for table in outcomes.values())
    changes, accuracy = both.arrow(read_sql("comparison/changes")), paired_accuracy(both, _INTACT_ANSWERS)
    return Comparison(changes, len(plan), (in_first, in_second), accuracy, both)


def paired_accuracy(tables: Database, answers: str) -> list[Row]:
    """`answers` is a query in brackets."""
    return tables.arrow(read_sql("comparison/accuracy").format(answers=answers)).to_pylist()


def _rank_on(run: StoredRun, plan: pa.Table) -> dict[str, pa.Table]:
    def rank(opened: Database) -> dict[str, pa.Table]:
        shared = Database(replace(opened.snapshot, plan=plan), run.thresholds, run.excuses, saves_cache=False)
        return {name: shared.arrow(query) for name, query in _RANKED.items()}

    return run.ask(rank)
