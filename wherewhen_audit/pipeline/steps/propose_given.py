"""Proposing the user's suspicions in every class, and another run's proven cues each in its own. They add up."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.steps.propose import Propose, Search
from wherewhen_audit.pipeline.steps.step import Item, RunState
from wherewhen_audit.schemas.cue_records import Proposal, Suspicion
from wherewhen_audit.storage.ledger import have_same_cues

if TYPE_CHECKING:
    from wherewhen_audit.cues.cue import Cue, Shots
    from wherewhen_audit.cues.proposing import Proposer
    from wherewhen_audit.pipeline.inputs.suspicions import GivenCue


class ProposeGiven(Propose):
    name = "propose_given"
    title = "Proposing given cues"
    needs = ("propose",)
    origin = "given"

    def applies_to(self, run: RunState) -> bool:
        return bool(run.record.suspicions or run.inputs.given_cues)

    def prepare(self, run: RunState) -> None:
        _remember(run, [one for one in run.inputs.given_cues if not one.is_from_pixels])
        super().prepare(run)

    def rounds(self, run: RunState) -> Iterable[list[Item[Search]]]:
        record, first = run.record, run.folder.at(run.config.cues_from) if run.config.cues_from else None
        if first and not have_same_cues((first, first.read_record()), (run.folder, record)):
            _remember(run, [one for one in run.inputs.given_cues if one.is_from_pixels])
        in_force, samples = [one for one in record.suspicions if not one.is_withdrawn], self.samples(run)
        searches = [
            Search(
                sample,
                [one.name],
                one.source,
                propose,
                record.current.get("segment", "") * bool(one.only_in),
                has_users_edits=bool(one.edits),
            )
            for one, propose in ((one, _proposer(run, one)) for one in in_force)
            for sample in samples
            if one.only_in in (None, (sample.head, sample.class_name))
        ]
        sought = {(one.source, one.name, one.only_in) for one in in_force}

        def is_wanted(one: Proposal) -> bool:
            return any(
                (one.source, name, at) in sought for name in one.names for at in (None, (one.head, one.class_name))
            )

        # One whose edits are not at hand stays in force without rows, so that no gate passes over it.
        return [[item for item in self.items(run, searches, is_wanted) if item.task.propose]]


def _remember(run: RunState, given: list[GivenCue]) -> None:
    known = run.record.suspicions
    for cue in given:
        new = cue.suspicion
        rivals = [one for one in known if one.only_in == new.only_in]
        same = next((one for one in rivals if (one.sha256, one.edits) == (new.sha256, new.edits)), None)
        if same is None:
            names = itertools.chain([new.name], (f"{new.name}_{number}" for number in itertools.count(2)))
            name = next(name for name in names if all(name != one.name for one in rivals))
            known.append(same := new.model_copy(update={"name": name}))
            if name != new.name:
                run.progress.note(
                    f"This suspect is {name}. The run keeps its earlier ones, unless you --withdraw them."
                )
        # The user's edits may call anything, so nothing shows that they are unchanged. They are tested each time.
        same.box, same.command, same.is_withdrawn = new.box, len(run.record.invocations) * bool(new.edits), False
        if cue.saved:
            run.folder.write_bytes(same.file, cue.saved)
    for one in known:
        one.is_withdrawn |= any(map(one.is_called, run.config.withdraw or ()))


def _proposer(run: RunState, suspicion: Suspicion) -> Proposer | None:
    from wherewhen_audit.cues.saving import cue_from_bytes

    if suspicion.box:
        return partial(_in_box, suspicion.box)
    if suspicion.edits:
        edits = run.inputs.edits_of(suspicion.source, run.record)
        return partial(_as_given, edits) if edits else None
    if not run.folder.has(suspicion.file):
        return None
    try:
        return partial(_as_given, cue_from_bytes(run.folder.read_bytes(suspicion.file)))
    except ValueError:
        raise AuditError(
            f"{run.folder.location}/{suspicion.file} is damaged. Give {suspicion.name} again, or --withdraw it."
        ) from None


def _as_given(cue: Cue, own: Shots, others: Shots) -> list[Cue]:
    return [cue]


def _in_box(box: tuple[float, ...], own: Shots, others: Shots) -> list[Cue]:
    from wherewhen_audit.cues.kinds.region import Region

    return [Region.in_box(box, own, others)]
