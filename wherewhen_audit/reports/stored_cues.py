"""A run's cues, as edits again."""

from collections.abc import Sequence
from dataclasses import dataclass

from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.cues.cue import Cue
from wherewhen_audit.method.cues.saving import cues_from_bytes
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.text import first_few

_CUES = """
    select shortcuts.*, stage, name, saved_cue, other_folds
    from shortcuts join (select cue_id, stage, name from tried_cues) using (cue_id)
    left join cue_evidence using (cue_id)
    where proven or list_contains(?::varchar[], cue_id)
    order by greatest(recall_lost, others_captured) desc, cue_id
"""


@dataclass(frozen=True, eq=False)
class StoredCue:
    cue_id: str
    head: str
    class_name: str
    kind: str
    stage: str
    name: str  # among its class's cues
    cue: Cue
    saved: bytes
    by_tested_clip: dict[str, Cue]  # where another fold's cue edited it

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
    cues, notes = [], []
    for row in rows:
        if saved := row["saved_cue"]:
            about = {name: row[name] for name in ("cue_id", "head", "class_name", "kind", "stage", "name")}
            folds = [(fold["clip_ids"], cues_from_bytes(fold["saved_cue"])[row["name"]]) for fold in row["other_folds"]]
            tested = {clip_id: cue for clip_ids, cue in folds for clip_id in clip_ids}
            cues.append(StoredCue(**about, cue=cues_from_bytes(saved)[row["name"]], saved=saved, by_tested_clip=tested))
        else:
            why = "it is your own code" if row["name"] == "suspected_edits" else "it changed too few answers"
            notes.append(f"{row['cue_id']} is left out: {why}, so the run does not store its edits.")
    if not rows:
        why = "has no proven shortcut" if run.rows("from cue_coverage where tested") else "has no cue tests"
        notes.append(f"{run.folder.location} {why}.")
    return cues, notes
