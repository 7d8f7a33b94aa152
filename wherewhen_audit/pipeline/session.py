"""One command's hold on a run: its claim, its record, and a runner, which starts only when there is work."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import PASSING_FAILURES, AuditError
from wherewhen_audit.pipeline.capacity import first_batch_size
from wherewhen_audit.pipeline.committer import Committer
from wherewhen_audit.pipeline.in_process import InProcessRunner
from wherewhen_audit.pipeline.inputs import Inputs
from wherewhen_audit.pipeline.job import Job, Runner
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.resume import new_invocation, resumed_record
from wherewhen_audit.pipeline.retries import Backlog
from wherewhen_audit.pipeline.signals import StopRequest
from wherewhen_audit.pipeline.steps.registry import run_folder
from wherewhen_audit.pipeline.steps.stage import Item, Settings, Setup, Stage
from wherewhen_audit.pipeline.steps.survey import Survey
from wherewhen_audit.pipeline.work import Failure, failure_rows
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import settings_hash
from wherewhen_audit.storage import files
from wherewhen_audit.storage.claim import Claim
from wherewhen_audit.storage.compaction import compact, repair
from wherewhen_audit.storage.ledger import Outcome, latest_outcomes, succeeded

if TYPE_CHECKING:
    from wherewhen_audit.queries.run import StoredRun

_SAVE_SECONDS = 10


class Session:
    def __init__(self, command: str, config: RunConfig, inputs: Inputs, progress: Progress) -> None:
        self.config, self.inputs, self.progress = config, inputs, progress
        self.folder = run_folder(inputs.out)
        self.plan: list[Clip] = []
        self._invocation = new_invocation(command, config)
        self._claim, self._stop = Claim(self.folder, progress.note), StopRequest()
        self._resources = ExitStack()
        self._runner: Runner | None = None
        self._saved = time.monotonic()

    @contextmanager
    def opened(self) -> Iterator["Session"]:
        if files.is_file(files.absolute(self.folder.location)):
            raise AuditError(f"--out {self.folder.location} is a file. Give a folder, which need not exist.")
        # Ray stops last: where its cluster has died too, that can end this process.
        with self._resources, self._claim, self._stop:
            if self.folder.exists():
                self.folder.read_record()  # refuses a newer format before anything in it is touched
                for name in repair(self.folder):
                    self.progress.note(f"{name} is damaged. It now ends in .damaged, and its clips are to be redone.")
            self.record = resumed_record(self.folder, self.inputs)
            self.record.invocations.append(self._invocation)
            try:
                yield self
            except BaseException as error:
                self._invocation.stopped_by = str(error) or type(error).__name__
                with suppress(AuditError):  # on a full disk, the first error is the one to report
                    self.save_record()
                self._stop.raise_if_received()  # a signal to the whole job also makes Ray fail
                raise
            self._invocation.finished_at = datetime.now(UTC)
            self.save_record()

    def save_record(self) -> None:
        self._claim.verify()
        self._invocation.seconds["elapsed"] = (datetime.now(UTC) - self._invocation.started_at).total_seconds()
        if self._runner:
            self._invocation.hardware = "; ".join(f"{count} x {name}" for name, count in self._runner.devices.items())
        self.folder.write_record(self.record)
        self._saved = time.monotonic()

    def save_plan(self, plan: list[Clip]) -> None:
        self.plan = self.inputs.regrouped(plan)
        self.save_record()
        self.folder.write_plan(self.plan)

    def set_up(self, stage: Stage, settings: Settings | None = None, *, shown: bool = True) -> Setup:
        """Records the stage's settings. Those that are `shown` are the ones whose rows the views give."""
        record = self.record
        setup = Setup.of(stage, settings or stage.settings(self.config, record), record.settings)
        record.settings.setdefault(setup.settings_hash, setup.settings)
        if shown:
            record.current[stage.name] = setup.settings_hash
        return setup

    def survey(self, survey: Survey) -> None:
        """Makes it, unless it is stored whole."""
        settings = survey.settings(self.record)
        key = settings_hash(settings)
        try:
            self.folder.read_survey(survey.name, key)
        except (AuditError, FileNotFoundError):
            self.progress.begin(survey.title, 1, 0, "passes")
            with self._stop.at_once():
                rows = survey.compute(self)
            self._claim.verify()
            self.folder.write_survey(survey.name, key, rows)
            self.progress.advance(1, 0)
        self.record.settings[key], self.record.current[survey.name] = settings, key
        self.save_record()

    def stored_run(self) -> "StoredRun":
        """What is committed so far, open for questions."""
        from wherewhen_audit.queries.run import StoredRun

        self.save_record()
        return StoredRun(self.folder, {}, ())

    def outcomes(self, setup: Setup) -> dict[str, Outcome]:
        return latest_outcomes(self.folder, setup.stage.name, setup.settings_hash)

    def complete(self, setup: Setup, items: list[Item], title: str = "") -> None:
        """Give every one of the items a row under this setup."""
        stage, outcomes = setup.stage, self.outcomes(setup)
        self.record.items_planned[setup.settings_hash] = len(items)
        to_do, absent = self._still_to_do(items, outcomes)
        self.progress.begin(title or stage.title, len(items), len(items) - len(to_do) - len(absent), stage.unit)
        with Committer(self.folder, stage.name, self._claim.verify, self.progress) as committer:
            if absent:
                failures = [(item, Failure("absent", f"{item.clip.path} is absent.")) for item in absent]
                committer.add(failure_rows(setup, failures))
            if to_do:
                self._run(setup, to_do, len(succeeded(outcomes)), committer)
        started = time.perf_counter()
        self._claim.verify()
        compact(self.folder, stage.name)
        seconds = self._invocation.seconds
        seconds["writing"] = seconds.get("writing", 0) + time.perf_counter() - started
        self._stop.raise_if_received()

    def _still_to_do(self, items: Iterable[Item], outcomes: Mapping[str, Outcome]) -> tuple[list[Item], list[Item]]:
        """The items to run, and those whose videos are newly found to be absent."""
        to_do: list[Item] = []
        absent: list[Item] = []
        for item in items:
            outcome, is_absent = (
                outcomes.get(item.clip.clip_id),
                item.clip.clip_id in self.inputs.dataset.absent_clip_ids,
            )
            if outcome is None:
                (absent if is_absent else to_do).append(replace(item))  # strikes are counted for each setup
            elif not is_absent and (
                outcome.error_kind in PASSING_FAILURES or (outcome.error_kind and self.config.retry_failed)
            ):
                to_do.append(replace(item, attempt=outcome.attempt + 1))
        return to_do, absent

    def _run(self, setup: Setup, items: list[Item], earlier_successes: int, committer: Committer) -> None:
        runner, given_size = self._started_runner(), 1 if setup.stage.takes_one_item else self.config.batch_size
        sampling, memory_bytes = self.inputs.card.sampling, runner.memory_bytes_per_worker
        size = given_size or first_batch_size(sampling, setup.stage.needs_gradients, memory_bytes)
        backlog = Backlog(setup.stage.furnish(self, items), len(items), size, fitted=given_size is None)
        job = Job(setup, backlog, earlier_successes, committer, self.progress)
        earlier = Counter(self._invocation.seconds)

        def account() -> None:
            self._invocation.seconds = dict(earlier + job.seconds + Counter({"writing": committer.seconds}))

        def between_rounds() -> None:
            self._stop.raise_if_received()
            if time.monotonic() > self._saved + _SAVE_SECONDS:
                account()
                self.save_record()

        try:
            runner.run(job, between_rounds)
        finally:
            account()

    def _started_runner(self) -> Runner:
        if self._runner is None and self.inputs.model is not None:
            self._runner = InProcessRunner(self.inputs.model, self.inputs.frames, self.config, self._stop)
        elif self._runner is None:
            from wherewhen_audit.pipeline.ray.runner import ray_runner  # --workers 0 never imports Ray

            runner = ray_runner(self.inputs.recipe, self.inputs.frames, self.config, self._stop, self.progress.note)
            self._runner = self._resources.enter_context(runner)
        return self._runner
