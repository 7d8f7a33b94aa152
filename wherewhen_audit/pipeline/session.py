"""One command's hold on a run: its claim, its record, and Ray, which starts only when there is work."""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.committer import Committer
from wherewhen_audit.pipeline.host import HostedModel, visible_gpus
from wherewhen_audit.pipeline.inputs import Subject
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.ray.cluster import connected
from wherewhen_audit.pipeline.ray.pool import Pool
from wherewhen_audit.pipeline.ray.scheduler import Scheduler
from wherewhen_audit.pipeline.resume import new_invocation, resumed_record
from wherewhen_audit.pipeline.signals import StopRequest
from wherewhen_audit.pipeline.work import Failure, Item, Job, Step, failure_rows
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage.claim import Claim
from wherewhen_audit.storage.compaction import compact, repair
from wherewhen_audit.storage.ledger import Outcome, latest_outcomes, succeeded
from wherewhen_audit.storage.run_folder import RunFolder

_SAVE_SECONDS = 10


class Session:
    def __init__(self, command: str, config: RunConfig, subject: Subject, progress: Progress) -> None:
        self.config, self.subject, self.progress = config, subject, progress
        self.folder = RunFolder(subject.out)
        self._invocation = new_invocation(command, config)
        self._claim, self._stop = Claim(self.folder, progress.note), StopRequest()
        self._ray = ExitStack()
        self._pool: Pool | None = None
        self._saved = time.monotonic()

    @contextmanager
    def opened(self) -> Iterator["Session"]:
        if self.folder.filesystem.get_file_info(self.folder.path).is_file:
            raise AuditError(f"--out {self.folder.location} is a file. Give a folder, which need not exist.")
        with self._claim, self._stop, self._ray:
            if self.folder.exists():
                self.folder.read_record()  # refuses a newer format before anything in it is touched
                for name in repair(self.folder):
                    self.progress.note(f"{name} is damaged. It now ends in .damaged, and its clips are to be redone.")
            self.record = resumed_record(self.folder, self.subject)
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
        if self._pool:
            self._invocation.hardware = "; ".join(f"{count} x {name}" for name, count in self._pool.devices.items())
        self.folder.write_record(self.record)
        self._saved = time.monotonic()

    def outcomes(self, step: Step) -> dict[str, Outcome]:
        return latest_outcomes(self.folder, step.stage, step.settings_hash)

    def complete(
        self, step: Step, title: str, clips: list[Clip], furnish: Callable[[list[Item]], Iterator[Item]] = iter
    ) -> None:
        """Give every one of the clips a row under this step. `furnish` adds what else their items need."""
        outcomes = self.outcomes(step)
        items, absent = self._still_to_do(clips, outcomes)
        self.progress.begin(title, len(clips), len(clips) - len(items) - len(absent))
        with Committer(self.folder, step.stage, self._claim.verify, self.progress) as committer:
            if absent:
                failures = [(item, Failure("absent", f"{item.clip.path} is absent.")) for item in absent]
                committer.add(failure_rows(step, failures))
            if items:
                self._run(Job(step, furnish(items), len(items), len(succeeded(outcomes))), committer)
        started = time.perf_counter()
        self._claim.verify()
        compact(self.folder, step.stage)
        seconds = self._invocation.seconds
        seconds["writing"] = seconds.get("writing", 0) + time.perf_counter() - started
        self._stop.raise_if_received()

    def _still_to_do(self, clips: list[Clip], outcomes: Mapping[str, Outcome]) -> tuple[list[Item], list[Item]]:
        """The items to run, and those whose videos are newly found to be absent."""
        items: list[Item] = []
        absent: list[Item] = []
        for clip in clips:
            outcome = outcomes.get(clip.clip_id)
            if clip.clip_id in self.subject.dataset.absent_clip_ids and outcome is None:
                absent.append(Item(clip))
            elif outcome is None:
                items.append(Item(clip))
            elif clip.clip_id not in self.subject.dataset.absent_clip_ids and (
                outcome.error_kind == "absent" or (outcome.error_kind and self.config.retry_failed)
            ):
                items.append(Item(clip, outcome.attempt + 1))
        return items, absent

    def _run(self, job: Job, committer: Committer) -> None:
        scheduler = Scheduler(
            job, self._started_pool(), committer, self.config, self.subject.card.sampling, self.progress
        )
        earlier = Counter(self._invocation.seconds)

        def account() -> None:
            self._invocation.seconds = dict(earlier + scheduler.seconds + Counter({"writing": committer.seconds}))

        def between_rounds() -> None:
            self._stop.raise_if_received()
            if time.monotonic() > self._saved + _SAVE_SECONDS:
                account()
                self.save_record()

        try:
            scheduler.run(between_rounds)
        finally:
            account()

    def _started_pool(self) -> Pool:
        if self._pool is None:
            config, recipe = self.config, self.subject.recipe
            gpus = 0 if config.device == "cpu" else visible_gpus()
            with self._stop.while_ray_starts():
                is_borrowed = self._ray.enter_context(connected(config.address, gpus))
            self._pool = Pool(
                config, lambda on_gpu: functools.partial(HostedModel, recipe, config, on_gpu), self.progress.note
            )
            if is_borrowed:  # otherwise the workers end with the connection, even if the cluster no longer answers
                self._ray.callback(self._pool.close)
        return self._pool
