"""Cue tests of the user's suspicions, in every class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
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


class GivenCues(Cues):
    table = cue_table("given_cues")
    title = "Testing suspicions"
    stops_early = False

    def applies_to(self, config: RunConfig) -> bool:
        return bool(config.suspect_box or config.suspect_picture or config.suspect_edits)

    def check(self, config: RunConfig, card: ModelCard) -> None:
        from wherewhen_audit.pipeline.suspicions import read_suspicions

        read_suspicions(config, card.sampling)

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        from wherewhen_audit.pipeline.suspicions import read_suspicions

        return {"given": read_suspicions(config, record.model.sampling).hashes} | super().settings(config, record)

    def choose(self, session: Session, setups: Sequence[Setup]) -> list[Item]:
        from wherewhen_audit.pipeline.suspicions import read_suspicions

        given = {"proposers": read_suspicions(session.config, session.record.model.sampling).proposers}
        return [replace(item, earlier_row=(item.earlier_row or {}) | given) for item in super().choose(session, setups)]

    def proposers(self, about: Row) -> dict[str, Proposer]:
        return about["proposers"]
