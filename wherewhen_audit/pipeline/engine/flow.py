"""A list of steps, from the plan to the last of them. An audit and a scan differ only in the list and the inputs."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import cast

from wherewhen_audit.errors import AuditError, FailureKind
from wherewhen_audit.pipeline.engine.retries import nearly_all_failed
from wherewhen_audit.pipeline.engine.session import Session
from wherewhen_audit.pipeline.engine.work import Failure
from wherewhen_audit.pipeline.guesses.checks import check_guesses, foresee_rivals, has_guesses
from wherewhen_audit.pipeline.inputs.plan import FIRST_CLIPS, plan_clips
from wherewhen_audit.pipeline.inputs.regrouping import with_found_recordings
from wherewhen_audit.pipeline.steps.step import BatchStep, Item, Settings, Setup, Step, Survey
from wherewhen_audit.schemas.model_card import leading_head
from wherewhen_audit.storage.ledger import screened_items, stored_rows, succeeded
from wherewhen_audit.text import counted


def run_steps(session: Session, steps: Sequence[Step]) -> None:
    setups = plan_and_screen(session, steps, {})
    # The masks need only the screening, so they fill a GPU's idle time. A budget of calls goes to the findings first.
    slow = next((step for step in steps if step.needs_gradients and step.name in setups), None)
    place = steps.index(slow) if slow and session.config.max_calls is None else 1
    with session.meanwhile(setups[steps[place].name]) if place > 1 else nullcontext():
        _run_in_turn(session, steps[1:place], setups)
    _run_in_turn(session, steps[place:], setups)


def _run_in_turn(session: Session, steps: Sequence[Step], setups: Mapping[str, Setup]) -> None:
    for step in steps:
        if isinstance(step, Survey):
            session.survey(step)
        elif step.name in setups and session.complete(setups[step.name]):
            for name in step.followed_by:
                session.complete(setups[name])


def plan_and_screen(session: Session, steps: Sequence[Step], given: Mapping[str, Settings]) -> dict[str, Setup]:
    """Runs the first step, and sets up the others. `given` holds settings, by step, to show instead of the config's."""
    first, *later = steps
    screen = session.set_up(cast(BatchStep, first))
    _plan(session, screen)
    for step in later:
        step.prepare(session)
    session.save_record()
    foresee_rivals(session)
    if (is_in_doubt := has_guesses(session)) and len(session.plan) > FIRST_CLIPS:
        sample, done = session.plan[:FIRST_CLIPS], session.outcomes(screen)
        if any(clip.clip_id not in done for clip in sample):
            _screen(session, screen, [[Item(clip, None) for clip in sample]], "Screening a sample")
        if any(clip.clip_id not in done for clip in session.plan[FIRST_CLIPS:]):
            check_guesses(session)
    _screen(session, screen)
    if is_in_doubt:
        check_guesses(session)
    _find_recordings(session, screen)
    _note_screened(session, screen)
    for step in later:
        step.choose(session)
    applying = (step for step in later if isinstance(step, BatchStep) and step.applies_to(session))
    setups = {step.name: session.set_up(step, given.get(step.name)) for step in applying}
    session.save_record()
    return setups


def _screen(session: Session, screen: Setup, rounds: list[list[Item]] | None = None, title: str = "") -> None:
    try:
        session.complete(screen, rounds, title)
    except BaseException:
        with suppress(AuditError):
            _label_items(session, screen)  # so that the partial run has verdicts
        raise
    _label_items(session, screen)


def _find_recordings(session: Session, screen: Setup) -> None:
    """Clips of one recording, each taken for evidence of its own, would prove cues and rule them out too soon."""
    if session.inputs.lacks_groups:
        rows = stored_rows(session.folder, "screen", screen.settings_hash, ["clip_id", "palette"])
        plan = with_found_recordings(session.plan, {row["clip_id"]: row["palette"] for row in rows if row["palette"]})
        if (count := len({clip.source_group for clip in plan})) < len({clip.source_group for clip in session.plan}):
            note = f"By their colours and layout, the {len(plan):,} clips are taken for {counted(count, 'recording')}."
            session.progress.note(note)
            session.record.notes.append(note)
            session.save_plan(plan)


def _note_screened(session: Session, screen: Setup) -> None:
    outcomes = session.outcomes(screen)
    if not succeeded(outcomes):
        failed = (outcomes[clip.clip_id] for clip in session.plan)
        failures = [Failure(cast(FailureKind, outcome.error_kind), outcome.error or "") for outcome in failed]
        raise nearly_all_failed(f"All {len(session.plan)} clips", failures)
    screened = sorted(
        (clip.clip_id, clip.source_group, sorted(clip.labels.items()), clip.metadata.get("split"))
        for clip in session.plan
        if outcomes[clip.clip_id].error is None
    )
    session.record.set_screened(hashlib.sha256(repr(screened).encode()).hexdigest())


def _plan(session: Session, screen: Setup) -> None:
    config, inputs = session.config, session.inputs
    head, absent = (
        leading_head(inputs.card.class_names or inputs.dataset.class_names or ["action"]),
        inputs.dataset.absent_clip_ids,
    )
    if (on_disk := sum(clip.clip_id not in absent for clip in inputs.clips)) < len(inputs.clips):
        session.progress.note(f"Of the {len(inputs.clips):,} clips, {counted(on_disk, 'is', 'are')} on disk.")
    outcomes = session.outcomes(screen) if config.limit else {}
    begun = {clip_id for clip_id, outcome in outcomes.items() if outcome.error_kind != "absent"}
    plan = plan_clips(inputs.clips, head, config.seed, config.limit, absent, begun | inputs.mask_clip_ids)
    if inputs.item_labels:
        plan, _ = inputs.item_labels.applied(plan, screened_items(session.folder, screen.settings_hash))
    session.save_plan(plan)


def _label_items(session: Session, screen: Setup) -> None:
    """A torch Dataset's labels and groups are stored with its scores, and go from there into the plan."""
    if item_labels := session.inputs.item_labels:
        rows = screened_items(session.folder, screen.settings_hash)
        plan, faults = item_labels.applied(session.plan, rows)
        session.save_plan(plan)
        # Such an item is a missing clip: as an unlabelled one, it would hide its class from the gates.
        session.withdraw(screen, {clip_id: Failure("unreadable", text) for clip_id, text in faults.items()})
