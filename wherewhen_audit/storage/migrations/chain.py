"""Takes a run through every migration that it lacks. That happens in memory, so a read-only run opens too."""

from typing import Any

from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.migrations import from_format_1, from_format_2
from wherewhen_audit.storage.migrations.migration import Migration

_MIGRATIONS = (from_format_1.migrate, from_format_2.migrate)


def migrated(folder: Folder, record: dict[str, Any]) -> Migration:
    run = Migration(folder, record)
    for migrate in _MIGRATIONS[record["format_version"] - 1 :]:
        migrate(run)
    return run
