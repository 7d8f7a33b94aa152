"""`run.json`: what was audited, with which settings and versions."""

import hashlib
import json
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from wherewhen_audit.schemas.cue_records import CueKind, Proposal, Suspicion
from wherewhen_audit.schemas.model_card import ModelCard
from wherewhen_audit.schemas.segments import SegmenterChoice
from wherewhen_audit.text import counted

FORMAT_VERSION = 3
TORCH_DATASET = "torch"  # the name of a dataset that was a Python object

RunKind = Literal["audit", "scan"]
KIND_WORDS: dict[RunKind, str] = {"audit": "an audit", "scan": "a scan"}


def settings_hash(settings: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


class DatasetRecord(BaseModel):
    name: str
    split: str | None
    root: str
    annotations_sha256: str
    annotated_clips: int
    where: str | None = None  # the condition that chose a part of them
    chosen_clips: int | None = None  # how many meet it
    present_clips: int | None = None  # on disk or scored, in the whole dataset, if that condition asks for it
    empty_classes: list[str] = []  # folders with no video
    unread_splits: list[str] = []  # of a scan

    @property
    def audited_clips(self) -> int:
        """What a whole run has."""
        return self.annotated_clips if self.chosen_clips is None else self.chosen_clips

    @property
    def chosen_part(self) -> str:
        return f"the {self.audited_clips:,} of {counted(self.annotated_clips, 'clip')} where {self.where}"


class Invocation(BaseModel):
    """One command that wrote to the run."""

    command: str
    completes_run: bool = True  # whether the run is whole once it has finished
    started_at: datetime
    finished_at: datetime | None = None
    stopped_by: str | None = None  # the error or signal that ended it early; a killed command has neither
    options: dict[str, Any]
    working_folder: str = "."  # where relative paths among the options start
    versions: dict[str, str]
    hardware: str = ""
    calls: int = 0  # the clips that a function was asked about, in the command's own process
    seconds: dict[str, float] = {}  # where time went: decoding, preparing, waiting, model, writing; and elapsed
    step_seconds: dict[str, float] = {}  # on the clock, by title
    clips_decoded: int = 0
    clips_decoded_again: int = 0  # those of them that the cache could not keep


class RunRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: RunKind = "audit"
    dataset: DatasetRecord
    model: ModelCard  # with a name for every class of every head
    settings: dict[str, dict[str, Any]]  # every step setting ever used, by hash
    full_settings: dict[str, dict[str, Any]] = {}  # in place of those that were recorded only in part
    current: dict[str, str]  # the settings hash that views show, by step
    video_hashes: dict[str, str] = {}  # by clip id, for screened rows that have none
    screened_sha256: str = ""  # of the clips that cue tests draw from, with their labels and groups
    segmenter: SegmenterChoice | None = None
    cue_kinds: list[CueKind] = []
    suspicions: list[Suspicion] = []
    proposals: list[Proposal] = []
    masks_planned: int = 0
    evaluated: list[str] = []  # the explain settings that `evaluate` compares, by hash
    notes: list[str] = []  # remarks that a reader of the results needs, such as an audit of the training split
    caveat: str = ""  # why a model that has not changed may no longer resume it
    faults: list[str] = []  # notes of an earlier release on which no gate may pass
    is_set_up_checked: bool = False  # on a whole sample, so that no later command tries the rivals again
    is_unsettled: bool = False  # its screening refuted a guess, and nothing more has been made on that guess
    invocations: list[Invocation] = []

    @property
    def last_command(self) -> Invocation | None:
        return next((one for one in reversed(self.invocations) if one.completes_run), None)

    def all_settings(self) -> dict[str, dict[str, Any]]:
        return self.settings | self.full_settings

    def current_settings(self, table: str) -> dict[str, Any]:
        return self.all_settings().get(self.current.get(table, ""), {})

    def forget_proposals(self) -> None:
        self.proposals = []
        self.current.pop("propose", None)

    def set_screened(self, sha256: str) -> None:
        """Proposals and surveys that drew from other clips, labels or groups are no longer shown. Their rows stay."""
        if sha256 != self.screened_sha256:
            self.screened_sha256 = sha256
            self.forget_proposals()
        for table in list(self.current):
            if not sha256.startswith(self.current_settings(table).get("screened", "")):
                del self.current[table]
