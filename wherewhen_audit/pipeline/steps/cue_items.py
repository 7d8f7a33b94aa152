"""Items that edit one clip with one stored cue, as trials and reels do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Item, RunState
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.ledger import stored_rows, stored_segments

if TYPE_CHECKING:
    from torch import Tensor

    from wherewhen_audit.cues.cue import Cue, Edit

_HELD_BYTES = 128 * 2**20  # of cues, on the driver


@dataclass(frozen=True)
class Editing:
    """The item's companion, if it has one, is the donor of a swap."""

    is_added: bool
    _: KW_ONLY
    cue: bytes | Cue | None = None  # saved, or the user's edits; None until the item is furnished
    segments: Mapping[str, Row] = field(default_factory=dict)  # for a swap: the two clips'


Task = TypeVar("Task", bound=Editing)


class EditingStep(BatchStep[Task]):
    def runs_users_code(self, task: Task) -> bool:
        return not isinstance(task.cue, bytes)


def cue_keys(proposal_id: str, name: str, *which: str) -> dict[str, Any]:
    return {"item_id": "/".join([proposal_id, name, *which]), "proposal_id": proposal_id, "name": name}


def with_cues(run: RunState, items: list[Item[Task]]) -> Iterator[Item[Task]]:
    """Each with the cue of its clip's fold. A clip's items come together, so that they share what is measured of it."""
    waiting, sources = defaultdict(list), {one.proposal_id: one.source for one in run.record.proposals}
    for item in items:
        waiting[item.keys["proposal_id"], item.keys["name"], item.clip.clip_id].append(item)
    segments = stored_segments(
        run.folder, run.record, {c.clip_id for one in items if one.companions for c in one.clips}
    )

    def furnished(item: Item[Task], cue: bytes | Cue | None) -> Item[Task]:
        own = {clip.clip_id: segments[clip.clip_id] for clip in item.clips if item.companions}
        return replace(item, task=replace(item.task, cue=cue, segments=own))

    ready: list[Item[Task]] = []
    held_bytes, columns = 0, ["item_id", "name", "tried_on", "saved_cue"]
    proposals = {proposal_id for proposal_id, _, _ in waiting}
    for row in stored_rows(run.folder, "propose", run.record.current["propose"], columns, item_id=proposals):
        own = [
            one for on in row["tried_on"] or () for one in waiting.pop((row["item_id"], row["name"], on["clip_id"]), ())
        ]
        if own:
            cue = row["saved_cue"] or run.inputs.edits_of(sources[row["item_id"]], run.record)
            ready += [furnished(item, cue) for item in own]
            held_bytes += len(row["saved_cue"] or b"")
        if held_bytes > _HELD_BYTES:
            yield from _by_clip(ready)
            ready, held_bytes = [], 0
    yield from _by_clip(ready)


def _by_clip(items: list[Item[Task]]) -> list[Item[Task]]:
    return sorted(items, key=lambda item: (item.clip.path, item.clip.clip_id))


def edits_of(batch: Batch[Task]) -> Iterable[tuple[Tensor, Edit | None]]:
    """For each item: its clip on the CPU, and the edit, if the cue can make one."""
    from wherewhen_audit.cues.saving import cue_from_bytes

    opened, shot = cache(cue_from_bytes), None
    segments = {clip_id: row for item in batch.items for clip_id, row in item.task.segments.items()}
    for item in batch.items:
        if shot is None or shot.clip_id != item.clip.clip_id:
            shot = batch.shot(item.clip, segments)
        cue = opened(item.task.cue) if isinstance(item.task.cue, bytes) else item.task.cue
        for donor in item.companions:
            cue = cue and cue.with_footage_of(batch.shot(donor, segments))
        assert cue is not None
        yield shot.video, (cue.added_to if item.task.is_added else cue.removed_from)(shot)
