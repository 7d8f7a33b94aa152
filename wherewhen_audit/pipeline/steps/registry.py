"""Every stage, in the order that they run."""

import os
from importlib import import_module

from wherewhen_audit.pipeline.steps.stage import Stage
from wherewhen_audit.storage.run_folder import RunFolder

_DECLARED = (  # MODULE.CLASS, in this folder
    "screen.Screen",
    "cues.Cues",
    "given_cues.GivenCues",
    "explain.Explain",
    "mask_cues.MaskCues",
    "confirm.Confirm",
    "pictures.Pictures",
)


def _stage(declared: str) -> Stage:
    module, _, name = declared.partition(".")
    return getattr(import_module(f".{module}", __package__), name)()


STAGES = {stage.name: stage for stage in map(_stage, _DECLARED)}


def run_folder(location: str | os.PathLike[str]) -> RunFolder:
    return RunFolder(location, [stage.table for stage in STAGES.values()])
