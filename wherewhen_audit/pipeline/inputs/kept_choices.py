"""Choices that would change a run's findings unnoticed. Where a command leaves them open, the run's own stay."""

from collections.abc import Callable
from contextlib import suppress

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.config import RunConfig, flag
from wherewhen_audit.storage import files
from wherewhen_audit.storage.run_folder import RunFolder

_KEPT = (
    *("where", "groups_from", "seed", "preset", "multi_label"),
    *("cue_clips", "rule_out_below", "segmenter", "visor", "phrases"),
)


def at_kept_revision(spec: str, folder: RunFolder) -> str:
    """A Hub id stands for the commit that the run began with, whatever has been pushed since."""
    with suppress(AuditError, OSError):
        card = folder.read_record().model
        if card.spec == spec and card.revision:
            return f"{spec.partition('@')[0]}@{card.revision}"
    return spec


def with_kept_choices(config: RunConfig, folder: RunFolder, note: Callable[[str], None]) -> RunConfig:
    last = None
    with suppress(AuditError, OSError):  # a new run; a damaged one is refused when it is opened
        last = folder.read_record().last_command
    if last is None:
        return config
    left_out = (name for name in _KEPT if name not in config.model_fields_set)
    kept = {
        name: value for name in left_out if (value := last.options.get(name)) not in (None, "", getattr(config, name))
    }
    if scan := kept.get("groups_from"):
        # The second is where it is if the whole project has moved.
        places = [files.join(last.working_folder, scan), files.absolute(scan)]
        if not any(folder.at(place).exists() for place in places):
            raise AuditError(
                f"{folder.location} takes its groups from the scan {places[0]}, which is gone. Give its new place "
                'with --groups-from, or go back to the dataset\'s own groups with --groups-from "".'
            )
        found = next(place for place in places if folder.at(place).exists())
        kept["groups_from"] = scan if found == places[1] else found
    if kept:
        note(f"The run keeps its {', '.join(f'{flag(name)} {value}' for name, value in kept.items())}.")
    return config.model_copy(update=kept)
