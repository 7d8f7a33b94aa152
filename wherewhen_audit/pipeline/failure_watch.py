"""Stops a run in which nearly every clip fails: the cause is then not in the clips."""

from collections import Counter, deque
from collections.abc import Sequence

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.work import Failure

_WINDOW = 100
_FEWEST_OUTCOMES = 30
_FEWEST_DEATHS = 5  # each costs several restarts, so fewer are awaited
_FAILING_SHARE = 0.9


class FailureWatch:
    def __init__(self, earlier_successes: int) -> None:
        self._recent: deque[Failure | None] = deque([None] * min(earlier_successes, _WINDOW), _WINDOW)

    def record(self, outcomes: Sequence[Failure | None]) -> None:
        self._recent.extend(outcomes)
        if not any(outcomes):
            return
        failures = [failure for failure in self._recent if failure]
        deaths = sum(failure.kind in ("crashed", "timed_out") for failure in failures)
        enough = len(self._recent) >= _FEWEST_OUTCOMES or deaths >= _FEWEST_DEATHS
        if enough and len(failures) >= _FAILING_SHARE * len(self._recent):
            raise nearly_all_failed(f"Stopped early: {len(failures)} of the last {len(self._recent)} clips", failures)


def nearly_all_failed(which_clips: str, failures: Sequence[Failure]) -> RunStoppedError:
    kind, count = Counter(failure.kind for failure in failures).most_common(1)[0]
    example = next(failure.message for failure in failures if failure.kind == kind)
    return RunStoppedError(
        f"{which_clips} failed, {count} of them as `{kind}`. For example: {example.rstrip('.')}. "
        "Fix the cause, then repeat the command with --retry-failed."
    )
