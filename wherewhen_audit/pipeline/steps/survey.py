"""What a survey declares. It reads the rows of the whole dataset once, and stores a small result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import pyarrow as pa

from wherewhen_audit.pipeline.steps.stage import Settings
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.session import Session


class Survey(ABC):
    name: str
    title: str
    schema: pa.Schema
    revision = 1  # raise it with any change of code that changes the result

    def settings(self, record: RunRecord) -> Settings:
        """`record.current` has the earlier steps'."""
        rows = {"screen": record.current["screen"], "screened": record.screened_sha256[:16]}
        return rows | {"survey": self.name, "revision": self.revision}

    @abstractmethod
    def compute(self, session: Session) -> list[Row]: ...
