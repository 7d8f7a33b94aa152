"""The audit: plan, screen every clip, then explain a balanced sample. The same call resumes."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import FailureKind
from wherewhen_audit.pipeline.confirmation import confirm_step, run_confirm
from wherewhen_audit.pipeline.failure_watch import nearly_all_failed
from wherewhen_audit.pipeline.inputs import prepare_subject
from wherewhen_audit.pipeline.plan import clips_to_explain, leading_head, masks_expected, plan_clips
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.resume import sample_video_hashes
from wherewhen_audit.pipeline.session import Session
from wherewhen_audit.pipeline.steps.stage import SCREEN_SETTINGS, explain_settings
from wherewhen_audit.pipeline.work import Failure, Step
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage.ledger import predicted_classes, succeeded
from wherewhen_audit.storage.run_folder import RunFolder

__all__ = ["run_audit", "run_confirm"]


def run_audit(
    config: RunConfig, progress: Progress | None = None, evaluated: Sequence[Mapping[str, Any]] = ()
) -> RunFolder:
    """`evaluated` holds explain settings that are all run, on the same clips, instead of the preset's."""
    progress = progress or Progress()
    subject = prepare_subject(config)
    for note in subject.notes:
        progress.note(note)
    screen = Step("screen", SCREEN_SETTINGS)
    preset = Step("explain", explain_settings(config.preset, config.seed))
    explain_steps = [Step("explain", dict(settings)) for settings in evaluated] or [preset]
    with Session("evaluate" if evaluated else "run", config, subject, progress).opened() as session:
        session.record.notes = list(subject.notes)
        if evaluated:
            session.record.evaluated = [step.settings_hash for step in explain_steps]
        _record_settings(session, screen, explain_steps, preset)
        plan = _plan(session, screen)
        session.complete(screen, "Screening", plan)
        _require_a_success(session, screen, plan)
        if config.masks_per_class:
            chosen = _choose(session, screen, explain_steps, plan)
            for step in explain_steps:
                session.complete(step, f"Explaining ({step.settings['method']})" if evaluated else "Explaining", chosen)
    return session.folder


def _record_settings(session: Session, screen: Step, explain_steps: list[Step], preset: Step) -> None:
    record = session.record
    shown = preset if preset in explain_steps else explain_steps[0]
    current = [screen]
    # A command that makes no masks with the preset leaves the earlier ones in view.
    if "explain" not in record.current or (shown == preset and session.config.masks_per_class):
        current += [shown, confirm_step(shown.settings_hash)]
    record.settings |= {step.settings_hash: step.settings for step in (*current, *explain_steps)}
    record.current |= {step.stage: step.settings_hash for step in current}


def _plan(session: Session, screen: Step) -> list[Clip]:
    config, subject = session.config, session.subject
    head, absent = leading_head(subject.card.class_names), subject.dataset.absent_clip_ids
    outcomes = session.outcomes(screen) if config.limit else {}
    begun = {clip_id for clip_id, outcome in outcomes.items() if outcome.error_kind != "absent"}
    plan = plan_clips(subject.clips, head, config.seed, config.limit, absent, begun)
    if config.masks_per_class:  # an estimate until the screening is done
        session.record.masks_planned = masks_expected(plan, head, absent, config.masks_per_class)
    session.record.video_hashes |= sample_video_hashes(plan)
    session.save_record()
    session.folder.write_plan(plan)
    return plan


def _require_a_success(session: Session, screen: Step, plan: list[Clip]) -> None:
    outcomes = session.outcomes(screen)
    if not succeeded(outcomes):
        failed = (outcomes[clip.clip_id] for clip in plan)
        failures = [Failure(cast(FailureKind, outcome.error_kind), outcome.error or "") for outcome in failed]
        raise nearly_all_failed(f"All {len(plan)} clips", failures)


def _choose(session: Session, screen: Step, explain_steps: list[Step], plan: list[Clip]) -> list[Clip]:
    config, record = session.config, session.record
    head = leading_head(record.model.class_names)
    predicted = predicted_classes(session.folder, screen.settings_hash, head, record.model.class_names[head])
    begun = {clip_id for step in explain_steps for clip_id in session.outcomes(step)}
    absent = session.subject.dataset.absent_clip_ids - begun
    present = [clip for clip in plan if clip.clip_id not in absent]
    chosen = clips_to_explain(present, head, predicted, config.seed, config.masks_per_class, begun)
    record.masks_planned = len(begun.union(clip.clip_id for clip in chosen))
    session.save_record()
    return chosen
