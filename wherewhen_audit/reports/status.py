"""How far a run is, and whether it is alive."""

from collections import Counter
from dataclasses import dataclass

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.dataset_part import is_absence
from wherewhen_audit.reports.time_spent import slow_reading
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.claim import holders


@dataclass(frozen=True)
class Status:
    record: RunRecord
    state: str
    coverage: Row
    failures: list[Row]

    @property
    def seconds(self) -> Counter[str]:
        """By activity, over all of its commands."""
        return sum((Counter(one.seconds) for one in self.record.invocations), Counter())

    @property
    def step_seconds(self) -> Counter[str]:
        return sum((Counter(one.step_seconds) for one in self.record.invocations), Counter())

    @property
    def bottleneck(self) -> str | None:
        return slow_reading(self.seconds, self.record.dataset.name)


def read_status(run: StoredRun) -> Status:
    [coverage] = run.rows("from coverage")
    return Status(run.record, _state(run), coverage, [row for row in run.rows("from failures") if not is_absence(row)])


def _state(run: StoredRun) -> str:
    if driver := next((holder for holder in holders(run.folder).values() if holder.seems_to_hold(run.folder)), None):
        return f"running, as {driver}"
    last = run.record.invocations[-1]
    if last.finished_at:
        return f"`{last.command}` finished at {last.finished_at.astimezone():%Y-%m-%d %H:%M %Z}"
    return f"`{last.command}` stopped early. {last.stopped_by or 'It was killed. The same command resumes.'}"
