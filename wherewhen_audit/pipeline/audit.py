"""An audit or a scan: plan, then every stage in turn. The same call resumes."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import cast

from wherewhen_audit.errors import AuditError, FailureKind
from wherewhen_audit.models.modules import borrowed
from wherewhen_audit.models.process_state import process_state_kept
from wherewhen_audit.pipeline.inputs import Live, prepare_inputs
from wherewhen_audit.pipeline.plan import leading_head, masks_expected, plan_clips
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.resume import sample_video_hashes
from wherewhen_audit.pipeline.retries import nearly_all_failed
from wherewhen_audit.pipeline.scan_inputs import prepare_scan
from wherewhen_audit.pipeline.session import Session
from wherewhen_audit.pipeline.steps.registry import SURVEYS, stages_of
from wherewhen_audit.pipeline.steps.stage import Settings, Setup
from wherewhen_audit.pipeline.work import Failure
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage.ledger import screened_items, succeeded
from wherewhen_audit.storage.run_folder import RunFolder


def run_audit(config: RunConfig, progress: Progress, live: Live | None = None) -> RunFolder:
    with open_audit("scan" if config.is_scan else "run", config, progress, live) as session:
        for setup in plan_and_screen(session, {}):
            if setup.stage.is_in_run(config):
                session.complete(setup, setup.stage.choose(session, [setup]))
    return session.folder


@contextmanager
def open_audit(command: str, config: RunConfig, progress: Progress, live: Live | None = None) -> Iterator[Session]:
    with process_state_kept(), nullcontext() if live is None or live.model is None else borrowed(live.model):
        inputs = (prepare_scan if config.is_scan else prepare_inputs)(config, live)
        for stage in stages_of(config).values():
            stage.check(config, inputs.card)
        for note in inputs.notes:
            progress.note(note)
        with Session(command, config, inputs, progress).opened() as session:
            session.record.notes = list(inputs.notes)
            yield session


def plan_and_screen(session: Session, given: Mapping[str, Settings]) -> list[Setup]:
    """Returns the later stages' setups. `given` holds settings, by stage, to show instead of the config's."""
    stages = stages_of(session.config)
    screen = session.set_up(stages.pop("screen"))
    _plan(session, screen)
    try:
        session.complete(screen, screen.stage.choose(session, [screen]))
    except BaseException:
        with suppress(AuditError):
            _label_items(session, screen)  # so that the partial run has verdicts
        raise
    _label_items(session, screen)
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
    for survey in SURVEYS if session.config.is_scan else ():
        session.survey(survey)
    later = [session.set_up(stage, given.get(name)) for name, stage in stages.items()]
    session.save_record()
    return later


def _plan(session: Session, screen: Setup) -> None:
    config, inputs = session.config, session.inputs
    head, absent = (
        leading_head(inputs.card.class_names or inputs.dataset.class_names or ["action"]),
        inputs.dataset.absent_clip_ids,
    )
    outcomes = session.outcomes(screen) if config.limit else {}
    begun = {clip_id for clip_id, outcome in outcomes.items() if outcome.error_kind != "absent"}
    plan = plan_clips(inputs.clips, head, config.seed, config.limit, absent, begun)
    if config.masks_per_class and not config.is_scan:  # an estimate until the screening is done
        session.record.masks_planned = masks_expected(plan, head, absent, config.masks_per_class)
    if inputs.item_labels is None:
        session.record.video_hashes |= sample_video_hashes(plan)
    else:
        plan, _ = inputs.item_labels.applied(plan, screened_items(session.folder, screen.settings_hash))
    session.save_plan(plan)


def _label_items(session: Session, screen: Setup) -> None:
    """A torch Dataset's labels and groups are stored with its scores, and go from there into the plan."""
    if item_labels := session.inputs.item_labels:
        rows = screened_items(session.folder, screen.settings_hash)
        plan, notes = item_labels.applied(session.plan, rows)
        for note in notes:
            session.progress.note(note)
        session.record.notes += notes
        signatures = sorted((clip_id, row["item_signature"]) for clip_id, row in rows.items())
        session.record.items_sha256 = hashlib.sha256(repr(signatures).encode()).hexdigest()
        session.save_plan(plan)
