"""How far a run is, and whether it is alive."""

from dataclasses import dataclass

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.claim import holders


@dataclass(frozen=True)
class Status:
    record: RunRecord
    state: str
    coverage: Row
    failures: list[Row]


def read_status(run: StoredRun) -> Status:
    [coverage] = run.rows("from coverage")
    return Status(run.record, _state(run), coverage, run.rows("from failures"))


def _state(run: StoredRun) -> str:
    if driver := next((holder for holder in holders(run.folder).values() if holder.seems_to_hold(run.folder)), None):
        return f"running, as {driver}"
    last = run.record.invocations[-1]
    if last.finished_at:
        return f"`{last.command}` finished at {last.finished_at.astimezone():%Y-%m-%d %H:%M %Z}"
    return f"`{last.command}` stopped early. {last.stopped_by or 'It was killed. The same command resumes.'}"
