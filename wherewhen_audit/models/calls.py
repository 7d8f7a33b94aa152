"""Counts the clips that a function is asked about, since each may cost time or money."""

from collections.abc import Callable
from dataclasses import dataclass

from wherewhen_audit.errors import RunStoppedError


@dataclass
class Calls:
    """A call is the answer for one clip, however many come in a batch."""

    most: int | None = None  # of the run
    earlier: int = 0  # by its other commands
    before_the_first: Callable[[], None] = lambda: None
    made: int = 0

    def require(self, count: int) -> None:
        if self.most is not None and (spent := self.earlier + self.made) + count > self.most:
            raise RunStoppedError(
                f"The model has had {spent:,} calls, and the next {count:,} would go past --max-calls {self.most:,}. "
                "A run keeps what was answered, and opens. To go on, repeat the command with a larger budget."
            )

    def spend(self, count: int) -> None:
        self.require(count)
        self.made += count
