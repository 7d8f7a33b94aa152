"""One stage's clips on their way to rows. A runner only moves the batches: what each result means is decided here."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

import pyarrow as pa

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.committer import Committer
from wherewhen_audit.pipeline.decoding import DecodeReport
from wherewhen_audit.pipeline.progress import Progress
from wherewhen_audit.pipeline.retries import Backlog, Retries
from wherewhen_audit.pipeline.steps.stage import Item, Setup
from wherewhen_audit.pipeline.work import Call, Failure, Finished, Trouble, key_columns


class Job:
    def __init__(
        self, setup: Setup, backlog: Backlog, earlier_successes: int, committer: Committer, progress: Progress
    ) -> None:
        self.setup, self.backlog, self.committer, self.progress = setup, backlog, committer, progress
        self.retries = Retries(setup, backlog, earlier_successes, committer, progress)
        self.seconds: Counter[str] = Counter()

    def accept_decoded(self, items: list[Item], report: DecodeReport) -> Call | None:
        """The call for the clips that decoded, if any did."""
        self.seconds.update({"decoding": report.seconds})
        call, failures = Call(self.setup, [], []), []
        for item, outcome in zip(items, report.outcomes, strict=True):
            if isinstance(outcome, Failure):
                failures.append((item, outcome))
            else:
                call.items.append(item)
                columns = {"decode_seconds": report.seconds / len(items)} | outcome
                call.rows.append(key_columns(self.setup, item) | columns)  # each stage keeps the columns it has
        self.retries.failed(failures, working_mates=len(call.items))
        return call if call.items else None

    def admits(self, call: Call) -> bool:
        """A batch that was decoded before the size was halved goes back, to be split."""
        if len(call.items) > self.backlog.batch_size:
            self.backlog.put_back(call.items)
            return False
        return True

    def accept_answer(self, call: Call, answer: Finished | Trouble) -> None:
        if isinstance(answer, Finished):
            self.seconds.update({"model": answer.model_seconds, "waiting": answer.waited_seconds})
            self.backlog.fit(len(call.items), answer.fitting_batch_size)
            rows = pa.ipc.read_record_batch(pa.py_buffer(answer.rows), self.setup.stage.table.schema)
            self.retries.finished(call.items, rows)
            return
        failure = Failure("model_error", f"The model failed: {answer.message}")
        match answer.kind:
            case "fatal":
                raise RunStoppedError(answer.message)
            case "out_of_memory":
                self.retries.out_of_memory(call.items, answer.message)
            case "broken_device":
                self.retries.strike(call.items, failure)
            case "error":
                self.retries.raised(call.items, failure)


class Runner(Protocol):
    """Takes batches to a model: in Ray's workers, or in this process."""

    @property
    def devices(self) -> Counter[str]: ...

    @property
    def memory_bytes_per_worker(self) -> float: ...

    def run(self, job: Job, between_rounds: Callable[[], None]) -> None: ...
