"""One command's hold on a run: its claim, its record, and a runner, which starts only when there is work."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import PASSING_FAILURES, AuditError
from wherewhen_audit.pipeline.engine.capacity import first_batch_size
from wherewhen_audit.pipeline.engine.committer import Committer
from wherewhen_audit.pipeline.engine.frame_cache import FrameCache
from wherewhen_audit.pipeline.engine.in_process import InProcessRunner
from wherewhen_audit.pipeline.engine.job import Job, Runner
from wherewhen_audit.pipeline.engine.retries import Backlog
from wherewhen_audit.pipeline.engine.signals import StopRequest
from wherewhen_audit.pipeline.engine.timekeeper import Timekeeper
from wherewhen_audit.pipeline.engine.work import Failure, failure_rows
from wherewhen_audit.pipeline.inputs.identity import new_invocation, resumed_record
from wherewhen_audit.pipeline.inputs.inputs import Inputs
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.steps.step import BatchStep, Item, Settings, Setup, Survey
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import settings_hash
from wherewhen_audit.storage import files
from wherewhen_audit.storage.claim import Claim
from wherewhen_audit.storage.compaction import compact, repair
from wherewhen_audit.storage.ledger import Outcome, clips_done, latest_outcomes, succeeded
from wherewhen_audit.storage.run_folder import RunFolder
from wherewhen_audit.text import counted, first_few

_SAVE_SECONDS = 10
_FILLER_BATCH_SIZE = 8  # the other work soon has the GPU again; on an H100, a mask costs 40% more in a batch of 4
_FUNCTION_BATCH_SIZE = 4  # it may be slow or paid, so little is at stake in one batch


@dataclass
class _Filler:
    setup: Setup
    resources: ExitStack
    job: Job | None = None  # planned when a GPU first could take it


class Session:
    def __init__(self, command: str, config: RunConfig, inputs: Inputs, folder: RunFolder, progress: Progress) -> None:
        self.config, self.inputs, self.folder, self.progress = config, inputs, folder, progress
        self.cache = FrameCache(keeps_spares=inputs.kind == "audit")  # a scan reads each clip for one step
        while inputs.read_early:
            self.cache.keep(*inputs.read_early.popitem())
        self.plan: list[Clip] = []
        self._invocation = new_invocation(command, config)
        self._claim, self._stop = Claim(self.folder, progress.note), StopRequest()
        self._resources = ExitStack()
        self._runner: Runner | None = None
        self._filler: _Filler | None = None
        self._time = Timekeeper(self._invocation, inputs.dataset.name, progress)
        self._saved = time.monotonic()

    @contextmanager
    def opened(self) -> Iterator["Session"]:
        if files.is_file(files.absolute(self.folder.location)):
            raise AuditError(f"--out {self.folder.location} is a file. Give a folder, which need not exist.")
        for note in self.inputs.notes:
            self.progress.note(note)
        # Ray stops last: where its cluster has died too, that can end this process.
        with self._resources, self._claim, self._stop:
            self._take_over()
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
            if self._runner:
                self._time.sum_up()
        self._stop.raise_if_received()

    def _take_over(self) -> None:
        lost = self._repaired() if self.folder.exists() else []
        self.record = resumed_record(self.folder, self.inputs, self.config)
        self.folder.save_migration()
        self.record.invocations.append(self._invocation)
        self.record.notes = list(self.inputs.notes)
        if lost:  # they are planned again, and find the rows that are left
            self.record.proposals = []
        self.folder.take_over(self.record)
        if self.inputs.model is not None and not self.config.in_process:
            if self.inputs.recipe.source.network is not None:
                self.inputs.model.moved_to(torch.device("cpu"))  # from where it travels to any worker
            self.inputs = replace(self.inputs, model=None)
            torch.cuda.empty_cache()  # a factory may have built its model on a GPU that a worker needs

    def _repaired(self) -> list[str]:
        """The parts that the run has lost."""
        self.folder.read_record()  # refuses a newer format before anything in it is touched
        damaged = repair(self.folder)
        for name in (lost := list(dict.fromkeys([*damaged, *self.folder.lacking_parts()]))):
            fate = "damaged. It now ends in .damaged" if name in damaged else "missing"
            self.progress.note(f"{name} is {fate}, and its clips are to be redone.")
        if foreign := self.folder.foreign_parts():
            self.progress.note(f"Ignoring {counted(len(foreign), 'file')} of another run: {first_few(foreign)}")
        return lost

    def save_record(self) -> None:
        self._claim.verify()
        self._invocation.seconds["elapsed"] = (datetime.now(UTC) - self._invocation.started_at).total_seconds()
        self._invocation.calls = self.inputs.calls.made
        self._invocation.clips_decoded = len(self.cache.decodings)
        self._invocation.clips_decoded_again = sum(count > 1 for count in self.cache.decodings.values())
        if self._runner:
            self._invocation.hardware = "; ".join(f"{count} x {name}" for name, count in self._runner.devices.items())
        self.folder.write_record(self.record)
        self._saved = time.monotonic()

    def save_plan(self, plan: list[Clip]) -> None:
        self.plan = self.inputs.regrouped(plan)
        self.save_record()
        self.folder.write_plan(self.plan)

    def set_up(self, step: BatchStep, settings: Settings | None = None, *, shown: bool = True) -> Setup:
        """Records the step's settings. Those that are `shown` are the ones whose rows the views give."""
        record = self.record
        setup = Setup.of(step, settings or step.settings(self.config, record), record.all_settings())
        record.settings.setdefault(setup.settings_hash, setup.settings)
        if shown:
            record.current[step.table.name] = setup.settings_hash
        return setup

    def survey(self, survey: Survey) -> None:
        """Makes it, unless it is stored whole."""
        settings = survey.settings(self.config, self.record)
        key = settings_hash(settings)
        try:
            self.folder.read_survey(survey.name, key)
        except AuditError:
            self.progress.begin(survey.title, 1, 0, "passes")
            with self._stop.at_once(), self._time.step(survey.title):
                rows = survey.compute(self)
            self._claim.verify()
            self.folder.write_survey(survey.name, key, rows)
            self.progress.advance(1, 0)
            self.progress.end()
        self.record.settings[key], self.record.current[survey.name] = settings, key
        self.save_record()

    def stored_run(self) -> StoredRun:
        self.save_record()
        return StoredRun(self.folder, {}, ())

    def screened_clips(self) -> list[Clip]:
        screened = clips_done(self.folder, self.record, "screen")
        absent = self.inputs.dataset.absent_clip_ids
        return [clip for clip in self.plan if clip.clip_id in screened and clip.clip_id not in absent]

    def keep_frames(self, clip_ids: Collection[str], *, alone: bool = False) -> None:
        self.cache.want(clip_ids, alone=alone)

    def frames_at_hand(self, clip_ids: Iterable[str]) -> dict[str, np.ndarray]:
        held = self.cache.held(clip_ids)
        fetched = self._runner.fetch([*held.values()]) if self._runner else [one.pixels for one in held.values()]
        return {clip_id: frames for clip_id, frames in zip(held, fetched, strict=True) if frames is not None}

    def frames_of(self, clip: Clip) -> np.ndarray | None:
        if at_hand := self.frames_at_hand([clip.clip_id]):
            return at_hand[clip.clip_id]
        return (
            self.cache.keep(clip.clip_id, self.inputs.read_early.pop(clip.clip_id)) if self.inputs.read(clip) else None
        )

    def outcomes(self, setup: Setup) -> dict[str, Outcome]:
        return latest_outcomes(self.folder, setup.step.table.name, setup.settings_hash)

    def complete(self, setup: Setup, rounds: Iterable[list[Item]] | None = None, title: str = "") -> bool:
        """Gives every item of every round a row under this setup. Says whether there was any item."""
        step, outcomes, job, has_begun = setup.step, self.outcomes(setup), None, False
        with self._time.step(step.title), self._committer(setup, self.progress) as committer:
            for items in filter(None, step.rounds(self) if rounds is None else rounds):
                to_do, absent = self._still_to_do(items, outcomes)
                total = sum(item.clip.clip_id not in self.inputs.dataset.absent_clip_ids for item in items)
                if has_begun:
                    self.progress.grow(total, total - len(to_do))
                else:
                    self.save_record()
                    self.progress.begin(title or step.title, total, total - len(to_do), step.unit)
                has_begun = True
                if absent:
                    failures = [(item, Failure("absent", f"{item.clip.path} is absent.")) for item in absent]
                    committer.add_unseen(failure_rows(setup, failures))
                if to_do:
                    job = job or self._job(setup, len(succeeded(outcomes)), committer, self.progress)
                    job.add_round(step.furnish(self, to_do), len(to_do))
                    self._run(job)
                committer.flush()
        started = time.perf_counter()
        self._claim.verify()
        compact(self.folder, step.table.name)
        self._time.take(Counter({"writing": committer.seconds + time.perf_counter() - started}))
        if has_begun:
            self.progress.end()
            self.save_record()
        self._stop.raise_if_received()
        return has_begun

    @contextmanager
    def meanwhile(self, setup: Setup) -> Iterator[None]:
        """Within, a GPU that is left idle works on this step. What remains of it is still to `complete`."""
        with ExitStack() as stack:
            stack.callback(setattr, self, "_filler", None)
            self._filler = filler = _Filler(setup, stack)
            yield
            if filler.job:
                with self._time.step(setup.step.title):
                    self._started_runner().finish(filler.job)

    def _filling_job(self, filler: _Filler) -> Job:
        if filler.job is None:
            setup, outcomes, unseen = filler.setup, self.outcomes(filler.setup), Progress()
            to_do, _ = self._still_to_do(next(iter(setup.step.rounds(self)), ()), outcomes)
            committer = filler.resources.enter_context(self._committer(setup, unseen))
            filler.job = job = self._job(setup, len(succeeded(outcomes)), committer, unseen)
            job.backlog.limit(_FILLER_BATCH_SIZE)
            job.add_round(setup.step.furnish(self, to_do), len(to_do))
            filler.resources.callback(self._time.take, job.seconds)
        return filler.job

    def supply(self, step: BatchStep, items: list[Item]) -> None:
        outer, self.progress = self.progress, self.progress.nested()
        try:
            self.complete(self.set_up(step), [items], f"{step.title} more")
        finally:
            self.progress = outer

    def withdraw(self, setup: Setup, failures: Mapping[str, Failure]) -> None:
        """Makes failures of clips that had succeeded."""
        outcomes = self.outcomes(setup) if failures else {}
        items = [
            (Item(clip, None, attempt=outcomes[clip.clip_id].attempt + 1), failures[clip.clip_id])
            for clip in self.plan
            if clip.clip_id in failures and outcomes[clip.clip_id].error is None
        ]
        if items:
            self.progress.note(f"{counted(len(items), 'clip')} failed, such as {items[0][1].message}")
            self._claim.verify()
            self.folder.commit(setup.step.table.name, failure_rows(setup, items).to_pylist())
            compact(self.folder, setup.step.table.name)

    def _still_to_do(self, items: Iterable[Item], outcomes: Mapping[str, Outcome]) -> tuple[list[Item], list[Item]]:
        """The items to run, and those whose videos are newly found to be absent."""
        to_do: list[Item] = []
        absent: list[Item] = []
        for item in items:
            outcome, is_absent = (
                outcomes.get(item.item_id),
                item.clip.clip_id in self.inputs.dataset.absent_clip_ids,
            )
            if outcome is None:
                (absent if is_absent else to_do).append(replace(item))  # strikes are counted for each setup
            elif not is_absent and (
                outcome.error_kind in PASSING_FAILURES or (outcome.error_kind and self.config.retry_failed)
            ):
                to_do.append(replace(item, attempt=outcome.attempt + 1))
        return to_do, absent

    def _committer(self, setup: Setup, progress: Progress) -> Committer:
        return Committer(self.folder, setup.step.table.name, self._claim.verify, progress)

    def _job(self, setup: Setup, earlier_successes: int, committer: Committer, progress: Progress) -> Job:
        step, runner = setup.step, self._started_runner()
        given_size, memory_bytes = step.batch_size or self.config.batch_size, runner.memory_bytes_per_worker
        if self.inputs.card.family == "function" and step.uses == "classifier":
            given_size = given_size or _FUNCTION_BATCH_SIZE
        size = given_size or first_batch_size(self.inputs.card.sampling, step.needs_gradients, memory_bytes)
        self.cache.most_bytes = runner.cache_bytes
        backlog = Backlog(size, fitted=given_size is None and setup.uses is not None)
        return Job(setup, backlog, earlier_successes, committer, self.cache, progress)

    def _run(self, job: Job) -> None:
        def between_batches() -> None:
            self._stop.raise_if_received()
            if time.monotonic() > self._saved + _SAVE_SECONDS:
                self._time.take(job.seconds)
                self.save_record()

        runner = self._started_runner()
        # A segmenter would have to leave the device for each batch of the filler.
        filler = self._filler if runner.on_gpus and job.setup.uses != "segmenter" else None
        filling = self._filling_job(filler) if filler else None
        try:
            runner.run(job, between_batches, filling)
        finally:
            self._time.take(job.seconds)

    def _started_runner(self) -> Runner:
        if self._runner is None and self.inputs.model is not None:
            self._runner = InProcessRunner(self.inputs, self.config, self._stop, self.progress.note)
        elif self._runner is None:
            from wherewhen_audit.pipeline.engine.ray.runner import ray_runner  # --workers 0 never imports Ray

            runner = ray_runner(self.inputs.recipe, self.inputs.frames, self.config, self._stop, self.progress.note)
            self._runner = self._resources.enter_context(runner)
            self._resources.callback(self.cache.clear)  # while Ray is still there to free them
        return self._runner
