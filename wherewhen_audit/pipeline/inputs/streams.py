"""A run's sample of a stream: made by its first command, and used again by every later one."""

from dataclasses import replace
from typing import Any

from wherewhen_audit.datasets.stream_reader import StreamReader, is_stream
from wherewhen_audit.datasets.stream_sample import StreamSample
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage import files
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.ledger import has_results
from wherewhen_audit.storage.run_folder import RunFolder

_REUSED = "The run keeps its sample of the stream, and has read only its start again. After a change, give a new out=."


def indexed(data: Any, config: RunConfig, run: RunFolder, name: str = "items") -> Any:
    """A stream's sample, which is kept in that folder of the run. Any other Dataset as it is."""
    if not is_stream(data):
        return data
    folder = _place(run, name)
    stored = StreamSample.stored_in(folder)
    with seeded():  # so that it shuffles and crops as it did before
        reader = stream_reader(data, config)
        if reader.is_empty and stored and stored.given_keys != (config.item_keys or {}):
            raise AuditError("The stream was read with other item_keys, and gives no more items. Make it again.")
        if stored and run.exists() and has_results(run):
            if not (reader.is_empty or reader.gives(stored)):
                raise AuditError(
                    f"{run.location} holds a sample of other items than this stream begins with. Start a new run with "
                    f"another out=. To go on with that sample, give an empty stream as data: iter([])."
                )
            if (config.limit or 0) > len(stored) < len(stored.seen):
                raise AuditError(f"{run.location} holds a sample of {len(stored):,} items. For more, give a new out=.")
            return replace(stored, notes=[*stored.notes, _REUSED])
        if reader.is_empty and not stored:
            raise AuditError("The stream gives no items. If it is a generator that was read before, make it again.")
        return stored if reader.is_empty else reader.sampled(folder, config.limit)


def stream_reader(data: Any, config: RunConfig) -> StreamReader:
    count = len(config.class_names) if isinstance(config.class_names, list) else None
    return StreamReader(data, config.item_keys or {}, count)


def kept_sample(run: RunFolder) -> StreamSample | None:
    return StreamSample.stored_in(_place(run, "items"))


def _place(run: RunFolder, name: str) -> Folder:
    return Folder(f"{files.absolute(run.location).rstrip('/')}/{name}")
