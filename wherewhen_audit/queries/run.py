"""A stored run, open for questions."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, TypeVar

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError, variables_set
from wherewhen_audit.queries.beside import beside, opened_beside
from wherewhen_audit.queries.database import Database, Parameters, keeping_ctrl_c
from wherewhen_audit.queries.excuses import read_excuses
from wherewhen_audit.queries.library import views
from wherewhen_audit.queries.mask_arrays import MASK_ROWS, MEAN_CELLS, MaskStack, mean_arrays
from wherewhen_audit.queries.snapshot import Snapshot
from wherewhen_audit.queries.thresholds import read_thresholds
from wherewhen_audit.schemas.mask_codec import array_rows
from wherewhen_audit.schemas.model_card import leading_head
from wherewhen_audit.schemas.run_record import KIND_WORDS, RunRecord
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.run_folder import RunFolder
from wherewhen_audit.text import first_line

Result = TypeVar("Result")

_TRUSTED = "correct is not false and informative is not false"


class StoredRun:
    """Shows the run as it was when opened, so that the answers to several queries agree. `refresh` catches up."""

    def __init__(self, folder: RunFolder, thresholds: Mapping[str, Any], excuse: Iterable[str]) -> None:
        self.folder = folder
        self.thresholds = read_thresholds(thresholds)
        self.excuses = read_excuses(excuse, folder.read_record())
        self.frames_at_hand: dict[str, np.ndarray] = {}  # by clip id: as screened, from the command that made the run
        self.refresh()

    def __repr__(self) -> str:
        return f"Run({self.folder.location!r})"

    @property
    def record(self) -> RunRecord:
        return self.database.snapshot.record

    def require_audit(self, what: str) -> None:
        if self.record.kind != "audit":
            raise AuditError(
                f"{self.folder.location} is {KIND_WORDS[self.record.kind]}, and {what} needs the audit of a model."
            )

    def has_unfinished_cue_tests(self) -> bool:
        """Whether any have failed or are still to do. A command that has not ended may have more to plan."""
        last = self.record.last_command
        return bool(last and last.finished_at is None) or bool(self.rows("from cue_proposals where not is_whole"))

    def has_masks(self) -> bool:
        return bool(self.rows("from explanations limit 1"))

    def unfinished_suspicions(self) -> list[str]:
        query = "select distinct unnest(names) as name from cue_proposals where origin = 'given' and not is_whole"
        return sorted(row["name"] for row in self.rows(query))

    def refresh(self) -> None:
        try:
            self.database = Database(Snapshot.take(self.folder), self.thresholds, self.excuses)
        except (OSError, pa.ArrowException) as error:
            raise self._unreadable(error) from None

    def sql(self, query: str, parameters: Parameters = None, **tables: Any) -> pd.DataFrame:
        """`parameters` fills each `?` from a list, or each `$name` from a dict.

        Any other keyword names a DataFrame, a CSV file or another run for this query: `boxes=frame`, `other=run_b`.
        """
        return self._ask_beside(query, tables, lambda database: database.execute(query, parameters).df())

    def arrow(self, query: str, parameters: Parameters = None, **tables: Any) -> pa.Table:
        return self._ask_beside(query, tables, lambda database: database.arrow(query, parameters))

    def rows(self, query: str, parameters: Parameters = None, **tables: Any) -> list[Row]:
        """Plain Python values, with None for NULL."""
        return self.arrow(query, parameters, **tables).to_pylist(maps_as_pydicts="strict")

    def mask_stack(self, clip_ids: Iterable[str | int]) -> MaskStack:
        self.require_audit("masks")
        ids, sampling = [str(clip_id) for clip_id in clip_ids], self.record.model.sampling
        found = {row["clip_id"]: row for row in array_rows(self.arrow(MASK_ROWS, [ids]))}
        for clip_id in (one for one in ids if one not in found):
            self.clip(clip_id)  # refuses an unknown id
            state = self._row("clips", clip_id) or {}
            reason = f"it failed ({state['error']})" if state["error"] else f"its status is {state['status']}"
            raise AuditError(f"Clip {clip_id!r} has no masks: {reason}. The view explanations lists those that have.")
        return MaskStack([found[clip_id] for clip_id in ids], sampling.num_frames, sampling.frame_size)

    def mean_masks(self, by: str = "label", *, where: str = _TRUSTED, head: str | None = None) -> dict[Any, np.ndarray]:
        """The mean appearance mask on kept frames, (H, W), for each value of `by`.

        `by` is a key of `metadata`, or like `where` any SQL on the views `explanation_targets`, `explanations` and
        `clips`. `head` says whose `label` and `correct` are meant, which by default is the verb's or the action's.
        """
        self.require_audit("masks")
        heads = self.record.model.class_names
        if head not in (None, *heads):
            raise AuditError(f"The model has no head {head!r}. It has {', '.join(heads)}.")
        parameters = {"head": head or leading_head(heads)}
        if by != "label" and self.rows("from stored_plan where map_contains(metadata, ?) limit 1", [by]):
            by, parameters = "metadata[$key]", parameters | {"key": by}
        rows = self.rows(
            MEAN_CELLS.format(by="label" if by in ("class", "class_name") else by, where=where), parameters
        )
        return mean_arrays(rows, self.record.model.sampling.frame_size)

    def clip(self, clip_id: str) -> Clip:
        row = self._row("stored_plan", clip_id)
        if row is None:
            raise AuditError(f"{self.folder.location} has no clip {clip_id!r}. The view clips lists the ids.")
        return Clip(**row)

    def ask(self, question: Callable[[Database], Result]) -> Result:
        """Call `question`, turning any failure into one message."""
        try:
            with keeping_ctrl_c():
                return question(self.database)
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            if self.database.snapshot.is_outdated():
                self.refresh()
                return self.ask(question)
            in_query = isinstance(error, duckdb.Error) and "arrow_scan" not in str(error)
            raise (_query_error(error) if in_query else self._unreadable(error)) from None

    def _ask_beside(self, query: str, tables: Mapping[str, Any], question: Callable[[Database], Result]) -> Result:
        opened = opened_beside(self, query, tables)

        def with_them(database: Database) -> Result:
            with beside(database, query, opened):
                return question(database)

        return self.ask(with_them)

    def _row(self, view: str, clip_id: str) -> Row | None:
        return next(iter(self.rows(f"from {view} where clip_id = ?", [str(clip_id)])), None)

    def _unreadable(self, error: Exception) -> AuditError:
        with suppress(OSError):
            for name in self.folder.damaged_parts():
                return AuditError(f"{self.folder.location}/{name} is damaged. Repeat the run's command to repair it.")
        return AuditError(f"Cannot read {self.folder.location}: {error}")


def _query_error(error: Exception) -> AuditError:
    if isinstance(error, duckdb.OutOfMemoryException):
        return AuditError(
            f"The query needs more memory than this job has to spare: {first_line(error)}. Ask for more, or for fewer "
            f"rows or columns.{variables_set('SLURM_MEM_*', 'TMPDIR')}"
        )
    missing = re.match(r'Catalog Error: Table with name "?(.+?)"? does not exist', str(error))
    if not missing:
        return AuditError(f"The query failed. {str(error).strip()}")
    # DuckDB would suggest only among the views created so far.
    near = get_close_matches(missing[1], [name for name, view in views().items() if view.listed], n=1)
    hint = f"Did you mean {near[0]}?" if near else "`wherewhen-audit sql RUN` lists the views."
    return AuditError(f"There is no view or table {missing[1]!r}. {hint}")
