"""Did the fix work? What became of each proven shortcut from one run to the next."""

from dataclasses import dataclass

import pyarrow as pa

from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.compare import Comparison, compare_runs, paired_accuracy
from wherewhen_audit.queries.database import keeping_ctrl_c
from wherewhen_audit.queries.library import read_sql
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import have_same_cues

_PAIRS = pa.schema([("id_a", pa.string()), ("id_b", pa.string())])
_IDS = """
    select head, class_name, cue_id, origin, sha256, if(origin = 'given', split_part(source, '/', 1), null) as given_as,
        cue_id in (select cue_id from shortcuts where proven) as proven
    from tried_cues order by cue_id
"""
_SHORTCUTS = "select shortcuts.*, is_ruled_out from shortcuts join cue_findings using (cue_id)"


@dataclass(frozen=True)
class ShortcutComparison:
    changes: pa.Table  # one row per cue that either run proves, with its ids in both as `id_a` and `id_b`
    classes: Comparison
    swapped_accuracy: list[Row]  # for each head, on the clips that both runs edited with those cues
    unsearched: list[str]  # classes in which the second run has not looked for new cues

    @property
    def table(self) -> pa.Table:
        """As users get it."""
        return self.changes.drop_columns(["id_a", "id_b"])

    def with_change(self, *changes: str) -> list[Row]:
        return [row for row in self.changes.to_pylist() if row["change"] in changes]


@keeping_ctrl_c()
def compare_shortcuts(first: StoredRun, second: StoredRun) -> ShortcutComparison:
    ids_a, ids_b = (run.rows(_IDS) for run in (first, second))
    if not ids_a and "propose" not in first.record.current:
        raise AuditError(f"{first.folder.location} has no cue tests. Repeat its command, without --skip-cues.")
    classes = compare_runs(first, second)
    both, sides = classes.tables, [(run.folder, run.record) for run in (first, second)]
    pairs = _pairs(ids_a, ids_b, has_same_pixels=have_same_cues(*sides) or have_same_cues(*sides[::-1]))
    both.load("pairs", pa.Table.from_pylist([{"id_a": a, "id_b": b} for a, b in pairs.items()], _PAIRS))
    both.load("class_changes", classes.changes)
    for side, run in {"a": first, "b": second}.items():
        for name, query in {"shortcuts": _SHORTCUTS, "gains": "from cue_gains", "trials": "from cue_trials"}.items():
            both.load(f"{name}_{side}", run.arrow(query))
    both.load("changes", changes := both.arrow(read_sql("comparison/shortcuts")))
    searched = [
        {(row["head"], row["class_name"]) for row in run.rows("from cue_coverage where tested")}
        for run in (first, second)
    ]
    due = searched[0] or {(row["head"], row["class_name"]) for row in classes.changes.to_pylist()}
    is_void = second.has_unfinished_cue_tests() or not searched[1]
    unsearched = sorted(name for _, name in (due if is_void else searched[0] - searched[1]))
    swapped = paired_accuracy(both, f"({read_sql('comparison/swapped_answers')})")
    return ShortcutComparison(changes, classes, swapped, unsearched)


def _pairs(ids_a: list[Row], ids_b: list[Row], *, has_same_pixels: bool) -> dict[str, str]:
    """The second run's cue for each of the first's, from the surest match down. Both orders give the same pairs."""

    def keys(row: Row) -> list[object]:
        # Namesakes are one cue only if they come from the same pixels.
        namesake = has_same_pixels and row["origin"] == "pixels" and row["cue_id"]
        return [(row["head"], row["class_name"], key) for key in (namesake, row["sha256"], row["given_as"]) if key]

    in_b: dict[object, list[Row]] = {}
    for row in ids_b:
        for key in keys(row):
            in_b.setdefault(key, []).append(row)
    matches = [(a, b) for a in ids_a for key in keys(a) for b in in_b.get(key, ())]
    matches.sort(key=lambda pair: (-pair[0]["proven"] - pair[1]["proven"], pair[0]["cue_id"] != pair[1]["cue_id"]))
    pairs, taken = dict[str, str](), set[str]()
    for a, b in matches:
        if a["cue_id"] not in pairs and b["cue_id"] not in taken:
            pairs[a["cue_id"]] = b["cue_id"]
            taken.add(b["cue_id"])
    return pairs
