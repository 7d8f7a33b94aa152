"""Cue tests of the user's suspicions, in every class, and of another run's proven cues, each in its own."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from wherewhen_audit.pipeline.steps.cue_rows import cue_table
from wherewhen_audit.pipeline.steps.cues import Cues
from wherewhen_audit.pipeline.steps.stage import Item, Settings, Setup
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import ModelCard
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row

if TYPE_CHECKING:
    from wherewhen_audit.method.cues.cue import Proposer
    from wherewhen_audit.pipeline.session import Session
    from wherewhen_audit.reports.stored_cues import StoredCue

_EARLIER = "earlier_"  # before the name of another run's cue


class GivenCues(Cues):
    table = cue_table("given_cues")
    title = "Testing given cues"
    stops_early = False

    def applies_to(self, config: RunConfig) -> bool:
        return bool(config.suspect_box or config.suspect_picture or config.suspect_edits or config.cues_from)

    def check(self, config: RunConfig, card: ModelCard) -> None:
        from wherewhen_audit.pipeline.suspicions import read_suspicions

        read_suspicions(config, card.sampling)
        _earlier_cues(config, None)

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        from wherewhen_audit.pipeline.suspicions import read_suspicions

        earlier = {one.cue_id: hashlib.sha256(one.saved).hexdigest()[:16] for one in _earlier_cues(config, record)}
        given = read_suspicions(config, record.model.sampling).hashes
        # The user's edits may call anything, so nothing shows that they are unchanged. They are tested each time.
        fresh = {"command": len(record.invocations)} if config.suspect_edits else {}
        return {"given": given, "earlier": earlier} | fresh | super().settings(config, record)

    def choose(self, session: Session, setups: Sequence[Setup]) -> list[Item]:
        from wherewhen_audit.pipeline.suspicions import as_given, read_suspicions

        suspicions = read_suspicions(session.config, session.record.model.sampling).proposers
        earlier, items = _earlier_cues(session.config, session.record), []
        for item in super().choose(session, setups):
            about = item.earlier_row or {}
            own = [one for one in earlier if (one.head, one.class_name) == (about["head"], about["class_name"])]
            if proposers := suspicions | {_EARLIER + one.name: partial(as_given, one.cue) for one in own}:
                items.append(replace(item, earlier_row=about | {"proposers": proposers}))
        return items

    def proposers(self, about: Row) -> dict[str, Proposer]:
        return about["proposers"]


def _earlier_cues(config: RunConfig, record: RunRecord | None) -> list[StoredCue]:
    """Without those that this run proposes itself: the same pixels give the same cues, whatever the model."""
    from wherewhen_audit.pipeline.steps.registry import run_folder
    from wherewhen_audit.queries.run import StoredRun
    from wherewhen_audit.reports.stored_cues import stored_cues

    if not config.cues_from:
        return []
    first = StoredRun(run_folder(config.cues_from), {}, ())
    cues, _ = stored_cues(first)
    is_repeated = record is not None and record.has_cues_of(first.record)
    return [one for one in cues if not (is_repeated and one.stage == "cues")]
