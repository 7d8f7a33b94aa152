"""An error in the user's code, as one message."""

import contextlib
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from wherewhen_audit.errors import AuditError, Terminated

Blaming = Callable[..., contextlib.AbstractContextManager[None]]


def _is_not_installed(path: Path) -> bool:
    return "site-packages" not in path.parts and not path.is_relative_to(Path(__file__).parents[2])


@contextlib.contextmanager
def blaming_user_code(
    what_failed: str, advice: str = "", is_own: Callable[[Path], bool] = _is_not_installed
) -> Iterator[None]:
    """Reports an error in the user's code with the last of their own lines that it passed through."""
    try:
        yield
    except (AuditError, Terminated):
        raise
    except (Exception, SystemExit) as error:  # a training script may parse arguments when it is imported
        own = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if is_own(Path(frame.filename))]
        where = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        raise AuditError(f"{what_failed}{where}: {type(error).__name__}: {error}. {advice}".strip()) from error
