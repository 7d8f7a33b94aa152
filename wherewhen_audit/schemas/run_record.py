"""`run.json`: what was audited, with which settings and versions."""

import hashlib
import json
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from wherewhen_audit.schemas.model_card import ENCODER_FAMILY, ModelCard

FORMAT_VERSION = 2
TORCH_DATASET = "torch"  # the name of a dataset that was a Python object


def settings_hash(settings: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


class DatasetRecord(BaseModel):
    name: str
    split: str | None
    root: str
    annotations_sha256: str
    annotated_clips: int


class Invocation(BaseModel):
    """One command that wrote to the run."""

    command: str
    started_at: datetime
    finished_at: datetime | None = None
    stopped_by: str | None = None  # the error or signal that ended it early; a killed command has neither
    options: dict[str, Any]
    working_folder: str = "."  # where relative paths among the options start
    versions: dict[str, str]
    hardware: str = ""
    seconds: dict[str, float] = {}  # where time went: decoding, waiting, model, writing; and elapsed


class RunRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    dataset: DatasetRecord
    model: ModelCard  # with a name for every class of every head
    settings: dict[str, dict[str, Any]]  # every stage setting ever used, by hash
    current: dict[str, str]  # the settings hash that views show, by stage
    video_hashes: dict[str, str] = {}  # of a sample of the plan, by clip id
    screened_sha256: str = ""  # of the clips that cue tests draw from, with their labels and groups
    items_sha256: str = ""  # of the means of a torch Dataset's pixels
    items_planned: dict[str, int] = {}  # by settings hash, for the stages that have begun
    masks_planned: int = 0
    evaluated: list[str] = []  # the explain settings that `evaluate` compares, by hash
    notes: list[str] = []  # remarks that a reader of the results needs, such as an audit of the training split
    invocations: list[Invocation] = []

    @property
    def is_scan(self) -> bool:
        return self.model.family == ENCODER_FAMILY

    def current_settings(self, stage: str) -> dict[str, Any]:
        return self.settings.get(self.current.get(stage, ""), {})

    def has_cues_of(self, other: "RunRecord") -> bool:
        """Whether both propose their cues from the same pixels, in the same way."""
        ours, theirs = ((one.current.get("cues"), one.model.sampling, one.video_hashes) for one in (self, other))
        return "cues" in self.current and ours == theirs and self.items_sha256 == other.items_sha256

    def set_screened(self, sha256: str) -> None:
        """Cue tests and surveys that drew from other clips, labels or groups are stale, and are no longer shown."""
        self.screened_sha256 = sha256
        for stage in list(self.current):
            if not sha256.startswith(self.current_settings(stage).get("screened", "")):
                del self.current[stage]
