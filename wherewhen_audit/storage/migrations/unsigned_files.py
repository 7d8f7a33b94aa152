"""The inventory of a run in format 1 or 2, whose files do not say whose they are.

Two runs both count their commits from 1, so a mixture has parts that overlap and do not hold the same rows.
"""

import json

from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage.inventory import Inventory, writer_of
from wherewhen_audit.storage.migrations.migration import Migration
from wherewhen_audit.storage.parts import Part, checksum_of, current_parts, parts_among

_TABLES = ("screen", "explain", "confirm", "pictures", "cues", "given_cues", "mask_cues", "suspects")
_TELLING_COLUMNS = ["clip_id", "settings_hash", "attempt", "decode_seconds", "model_seconds"]


def take_inventory(run: Migration) -> Inventory:
    # Always the same writer, so that what a killed migration wrote is its own the next time.
    folder, inventory = run.folder, Inventory(writer=checksum_of(json.dumps(run.record["invocations"]).encode()))
    for table in _TABLES:
        names = {part: f"{table}/{part.name}" for part in parts_among(folder.list_files(table))}
        unsigned = [part for part, name in names.items() if writer_of(folder, name) in (name, None)]
        current = current_parts(unsigned)
        _refuse_a_mixture(run, table, unsigned, current)
        inventory.parts[table] = [part.name for part in current]
        inventory.earlier_writers += [names[part] for part in unsigned]
    surveys = (f"surveys/{file.base_name}" for file in folder.list_files("surveys") if file.extension == "parquet")
    for name in filter(folder.has, ["plan.parquet", *surveys]):
        inventory.checksums[name] = [checksum_of(folder.read_bytes(name))]
    return inventory


def _refuse_a_mixture(run: Migration, table: str, parts: list[Part], current: list[Part]) -> None:
    def rows(part: Part) -> set[str] | None:
        found = run.read_part(table, part)
        return None if found is None else set(map(repr, found.select(_TELLING_COLUMNS).to_pylist()))

    for whole in current:
        others = [part for part in parts if part != whole and part.first <= whole.last and whole.first <= part.last]
        held = rows(whole) if others else None
        for part in others:
            if held is not None and not (rows(part) or set()) <= held:
                raise AuditError(
                    f"{run.folder.location} mixes the files of two runs: {table}/{whole.name} and {part.name} hold "
                    "the same commits, with other rows. Copy the run again into an empty folder."
                )
