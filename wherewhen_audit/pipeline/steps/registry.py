"""Every step, in the order that they run. Surveys come after a scan's screening."""

import os
from importlib import import_module
from typing import Any

from wherewhen_audit.pipeline.steps.stage import Stage
from wherewhen_audit.pipeline.steps.survey import Survey
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage.migrations.retired import CONFIRM
from wherewhen_audit.storage.run_folder import RunFolder

_DECLARED = (  # MODULE.CLASS, in this folder
    "screen.Screen",
    "embed.Embed",
    "relatives.Relatives",
    "bias.Bias",
    "suspects.Suspects",
    "cues.Cues",
    "given_cues.GivenCues",
    "explain.Explain",
    "mask_cues.MaskCues",
    "pictures.Pictures",
)


def _step(declared: str) -> Any:
    module, _, name = declared.partition(".")
    return getattr(import_module(f".{module}", __package__), name)()


_STEPS = list(map(_step, _DECLARED))
_ALL_STAGES = [step for step in _STEPS if isinstance(step, Stage)]
STAGES = {stage.name: stage for stage in _ALL_STAGES if not stage.is_of_scans}
SURVEYS = [step for step in _STEPS if isinstance(step, Survey)]


def stages_of(config: RunConfig) -> dict[str, Stage]:
    return {one.name: one for one in _ALL_STAGES if one.is_of_scans == config.is_scan and one.applies_to(config)}


def run_folder(location: str | os.PathLike[str]) -> RunFolder:
    return RunFolder(
        location, [*(stage.table for stage in _ALL_STAGES), CONFIRM], {one.name: one.schema for one in SURVEYS}
    )
