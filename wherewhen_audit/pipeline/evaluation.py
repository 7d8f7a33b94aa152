"""`evaluate`: several mask methods and seeds, on the same clips."""

from collections.abc import Sequence

from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.masks.registry import METHODS, require_method
from wherewhen_audit.pipeline.audit import open_audit
from wherewhen_audit.pipeline.engine.flow import plan_and_screen
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.steps.explain import Explain
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage.run_folder import RunFolder


def run_evaluation(config: RunConfig, methods: Sequence[str], seeds: int, progress: Progress) -> RunFolder:
    """With no `methods`, all of them, beginning with the preset."""
    if not config.wants_masks:
        raise AuditError("evaluate compares masks, and --masks-per-class 0 makes none. Give 1 or more.")
    explain, names = Explain(), dict.fromkeys(methods or [config.preset, *METHODS])
    for method in names:
        require_method(method)
    with open_audit("evaluate", config, progress, Live()) as session:
        compared = [
            explain.settings_in(session.record, method, config.seed + offset)
            for method in names
            for offset in range(seeds)
        ]
        shown = explain.settings(config, session.record)
        if shown not in compared:  # no masks are made with the preset, so any earlier ones stay in view
            shown = session.record.current_settings(explain.name) or compared[0]
        setups = [session.set_up(explain, settings, shown=False) for settings in compared]
        session.record.evaluated = [setup.settings_hash for setup in setups]
        plan_and_screen(session, [Screen(), explain], {explain.name: shown})
        items = explain.items(session, session.record.evaluated)
        for setup in setups:
            session.complete(setup, [items], f"{explain.title} ({setup.settings['method']})")
    return session.folder
