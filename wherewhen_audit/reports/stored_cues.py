"""A run's cues, as edits again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wherewhen_audit.cues.cue import Cue
from wherewhen_audit.cues.saving import cue_from_bytes
from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.storage.ledger import stored_rows
from wherewhen_audit.text import first_few

_ABOUT = ("cue_id", "head", "class_name", "kind", "origin", "name", "in_data", "sha256")
_CUES = """
    select shortcuts.*, proposal_id, origin, name, sha256
    from shortcuts join (select cue_id, proposal_id, origin, name, sha256 from tried_cues) using (cue_id)
    where proven or list_contains(?::varchar[], cue_id)
    order by greatest(recall_lost, others_captured) desc, cue_id
"""


@dataclass(frozen=True, eq=False)
class StoredCue:
    cue_id: str
    head: str
    class_name: str
    kind: str
    origin: str
    name: str  # among its class's cues
    in_data: bool
    cue: Cue
    saved: bytes
    sha256: str
    by_tested_clip: dict[str, Cue]  # the cue of its fold

    def for_clip(self, clip_id: str) -> Cue:
        return self.by_tested_clip.get(clip_id, self.cue)


def stored_cues(run: StoredRun, chosen: Sequence[str] | None = None) -> tuple[list[StoredCue], list[str]]:
    """The proven ones, or those `chosen` by id, or by kind or class among the proven. Notes name any left out."""
    run.require_audit("a repair")
    words = [chosen] if isinstance(chosen, str) else chosen
    rows = run.rows(_CUES, [list(words or ())])
    if words is not None:
        names = [{row["cue_id"], *([row["kind"], row["class_name"]] if row["proven"] else ())} for row in rows]
        for word in set(words).difference(*names):
            proven = first_few(row["cue_id"] for row in rows if row["proven"]) or "none."
            raise AuditError(
                f"{word!r} is no cue_id of this run, and no proven kind or class. The proven cues are {proven}"
            )
        rows = [row for row, own in zip(rows, names, strict=True) if own & set(words)]
    cues, notes, folds = [], [], defaultdict(list)
    columns, among = ["item_id", "name", "represents", "tried_on", "saved_cue"], {row["proposal_id"] for row in rows}
    names_wanted, key = {row["name"] for row in rows}, run.record.current.get("propose", "")
    for fold in run.ask(
        lambda _: list(stored_rows(run.folder, "propose", key, columns, item_id=among, name=names_wanted))
    ):
        folds[fold["item_id"], fold["name"]].append(fold)
    for row in rows:
        if row["sha256"]:
            about = {name: row[name] for name in _ABOUT}
            own = [(fold, cue_from_bytes(fold["saved_cue"])) for fold in folds[row["proposal_id"], row["name"]]]
            tested = {turn["clip_id"]: cue for fold, cue in own for turn in fold["tried_on"]}
            saved, cue = next((fold["saved_cue"], cue) for fold, cue in own if fold["represents"])
            cues.append(StoredCue(**about, cue=cue, saved=saved, by_tested_clip=tested))
        else:
            why = "it is your own code" if row["name"].startswith("suspected_edits") else "it changed too few answers"
            notes.append(f"{row['cue_id']} is left out: {why}, so the run does not store its edits.")
    if not rows:
        why = "has no proven shortcut" if run.rows("from cue_coverage where tested") else "has no cue tests"
        notes.append(f"{run.folder.location} {why}.")
    return cues, notes
