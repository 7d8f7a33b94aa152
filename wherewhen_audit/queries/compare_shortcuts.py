"""Did the fix work? What became of each proven shortcut from one run to the next."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.queries.compare import compare_runs
from wherewhen_audit.queries.database import Database
from wherewhen_audit.queries.library import read_sql
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import have_same_cues
from wherewhen_audit.text import counted, first_few

_PAIRS = pa.schema([("id_a", pa.string()), ("id_b", pa.string())])
_IDS = """
    select head, class_name, cue_id, origin, sha256, if(origin = 'given', split_part(source, '/', 1), null) as given_as,
        cue_id in (select cue_id from shortcuts where proven) as proven
    from tried_cues order by cue_id
"""
_ACCURACY = """
    select head, weighted_avg(accuracy_a, clips) as a, weighted_avg(accuracy_b, clips) as b
    from class_changes group by head order by head = 'noun', head
"""


@dataclass(frozen=True)
class ShortcutComparison:
    changes: pa.Table  # one row per cue that either run proves
    accuracy: list[Row]  # on the intact clips that both screened: `head`, `a` and `b`
    unsearched: list[str]  # classes in which the second run has not looked for new cues

    @property
    def headline(self) -> str:
        counts = Counter(self.changes["change"].to_pylist())
        found = ", ".join(f"{count} {change}" for change, count in counts.items())
        return f"{counted(len(self.changes), 'shortcut')}: {found}" if counts else "Neither run proves a shortcut"

    @property
    def worse(self) -> list[str]:
        return [row["cue_id"] for row in self.changes.to_pylist() if row["change"] in ("new", "stronger")]

    def require_whole(self) -> None:
        """For a gate, which must not pass what it has not seen."""
        if untested := [row["cue_id"] for row in self.changes.to_pylist() if row["change"] == "untested"]:
            raise RunStoppedError(f"The second run has not tested {first_few(untested)} Repeat it with --cues-from.")
        if self.unsearched:
            raise RunStoppedError(
                f"The second run has not looked for new cues in {first_few(self.unsearched)} "
                "Finish it, without --skip-cues."
            )


def compare_shortcuts(first: StoredRun, second: StoredRun) -> ShortcutComparison:
    ids_a, ids_b = (run.rows(_IDS) for run in (first, second))
    if not ids_a and "propose" not in first.record.current:
        raise AuditError(f"{first.folder.location} has no cue tests. Repeat its command, without --skip-cues.")
    given = {(row["head"], row["class_name"], row["given_as"]): row["cue_id"] for row in ids_b if row["given_as"]}
    has_same_pixels = have_same_cues((first.folder, first.record), (second.folder, second.record))
    in_b, pairs = {row["cue_id"] for row in ids_b}, []
    for row in ids_a:
        # A proven cue is the same as its namesake only if they come from the same pixels.
        is_namesake = not row["proven"] or (has_same_pixels and row["origin"] == "pixels")
        candidates = [given.get((row["head"], row["class_name"], row[name])) for name in ("sha256", "given_as")]
        candidates += [row["cue_id"]] * is_namesake
        pairs += [{"id_a": row["cue_id"], "id_b": found} for found in candidates if found in in_b][:1]
    classes = compare_runs(first, second).changes
    both = Database(first.database.snapshot, first.thresholds, first.excuses)
    both.load("pairs", pa.Table.from_pylist(pairs, _PAIRS))
    both.load("class_changes", classes)
    for side, run in {"a": first, "b": second}.items():
        both.load(f"shortcuts_{side}", run.arrow("from shortcuts"))
        both.load(f"gains_{side}", run.arrow("from cue_gains"))
    searched = [
        {(row["head"], row["class_name"]) for row in run.rows("from cue_coverage where tested")}
        for run in (first, second)
    ]
    due = searched[0] or {(row["head"], row["class_name"]) for row in classes.to_pylist()}
    is_void = second.has_unfinished_cue_tests() or not searched[1]
    unsearched = sorted(name for _, name in (due if is_void else searched[0] - searched[1]))
    return ShortcutComparison(
        both.arrow(read_sql("comparison/shortcuts")), both.arrow(_ACCURACY).to_pylist(), unsearched
    )
