"""Proposing: the cues that a class's sample suggests, stored with one row for each cue and fold. It needs no model."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import pyarrow as pa

from wherewhen_audit.pipeline.steps.cue_sample import OTHER_CLIPS, OWN_CLIPS, Sample, class_samples, clip_ids_in
from wherewhen_audit.pipeline.steps.step import Batch, BatchStep, Item, RunState, Settings
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.cue_records import FIRST_CUE_CLIPS, Origin, Proposal
from wherewhen_audit.schemas.run_record import RunRecord, settings_hash
from wherewhen_audit.schemas.tables import ITEM_KEY, Row, step_table, structs
from wherewhen_audit.storage.ledger import clips_with_same_frames, stored_rows, stored_segments
from wherewhen_audit.storage.parts import checksum_of

if TYPE_CHECKING:
    from wherewhen_audit.cues.proposing import ByClip, Proposer
    from wherewhen_audit.cues.shot import Shot

_CUE_COLUMNS = [
    ("name", pa.string()),
    ("saved_as", pa.string()),  # its kind; null, as is the rest, for a cue that was sought and not seen
    ("description", pa.string()),
    ("in_data", pa.bool_()),  # whether any of the class's clips has it
    ("shows_on_actor", pa.bool_()),  # false for a trait that the class's backgrounds alone give its pictures
    ("represents", pa.bool_()),  # whether this fold's cue stands for them all, in the views and in a repair
    ("proposed_by", pa.list_(pa.string())),
    ("tried_on", structs(("clip_id", pa.string()), ("is_added", pa.bool_()), ("turn", pa.int32()))),
    ("sha256", pa.string()),
    ("saved_cue", pa.binary()),
]


@dataclass(frozen=True)
class Search:
    """For these cues, in that sample."""

    sample: Sample
    names: list[str]
    source: str = ""  # as in `Proposal`
    propose: Proposer | None = None  # of a given cue; the others are proposed by their kinds
    segmented: str = ""  # the hash of the segments' settings, for another run's cue
    masks: Mapping[str, Row] = field(default_factory=dict)  # stored ones, by clip id
    segments: Mapping[str, Row] = field(default_factory=dict)  # the same
    found: list[Row] | None = None  # by another run, in the same pixels
    has_users_edits: bool = False


class Propose(BatchStep[Search]):
    """From pixels."""

    name = "propose"
    title = "Proposing cues"
    needs: tuple[str, ...] = ("segment",)
    table = step_table(
        "propose",
        *ITEM_KEY,
        *_CUE_COLUMNS,
        opaque_columns=("saved_cue",),
        in_force="item_id in (select proposal_id from stored_proposals)",
    )
    unit = "samples"
    batch_size = 1
    revision = 3
    origin: Origin = "pixels"

    def applies_to(self, run: RunState) -> bool:
        return not run.config.skip_cues

    def prepare(self, run: RunState) -> None:
        """A Dataset's labels come with the screening, so any of its clips may be in a sample."""
        from wherewhen_audit.cues.registry import KINDS

        if self.applies_to(run) or not run.record.cue_kinds:  # those of stored cues stay as long as the cues do
            run.record.cue_kinds = [one.kind for one in KINDS.values()]
        if self.applies_to(run):
            if run.record.current_settings("propose") not in ({}, self.settings(run.config, run.record)):
                run.record.forget_proposals()
            card = run.record.model
            present = [clip for clip in run.plan if clip.clip_id not in run.inputs.dataset.absent_clip_ids]
            foreseen = clip_ids_in(class_samples(present, card.class_names, card.multi_label_heads))
            run.keep_frames({clip.clip_id for clip in present} if run.inputs.item_labels else foreseen)

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        from wherewhen_audit.cues.proposing import FOLDS

        return {"revision": Propose.revision, "own_clips": OWN_CLIPS, "other_clips": OTHER_CLIPS, "folds": FOLDS}

    def rounds(self, run: RunState) -> Iterable[list[Item[Search]]]:
        """Once a clip that failed to be segmented is mended, the classes that it was missing from are tested again."""
        failed = {clip_id for clip_id, row in stored_segments(run.folder, run.record).items() if row["error"]}
        key, searches = run.record.current["segment"], []
        for sample in self.samples(run):
            first = (*sample.all_own[:FIRST_CUE_CLIPS], *sample.all_others[:FIRST_CUE_CLIPS])
            lacking = sorted(failed.intersection(clip.clip_id for clip in first))
            searches.append(
                Search(sample, self.names(), key + f"/{settings_hash({'lacking': lacking})}" * bool(lacking))
            )
        sources = {(one.sample.head, one.sample.class_name): one.source for one in searches}
        return [self.items(run, searches, lambda one: one.source == sources.get((one.head, one.class_name), key))]

    def samples(self, run: RunState) -> list[Sample]:
        card = run.record.model
        samples = list(class_samples(run.screened_clips(), card.class_names, card.multi_label_heads))
        run.keep_frames(clip_ids_in(samples), alone=True)
        return samples

    def names(self) -> list[str]:
        from wherewhen_audit.cues.registry import KINDS

        return [one.kind.name for one in KINDS.values() if one.kind.origin == self.origin]

    def items(
        self,
        run: RunState,
        searches: Iterable[Search],
        is_wanted: Callable[[Proposal], bool],
    ) -> list[Item[Search]]:
        """Puts the searches in force. What has been tried in a class stays, as long as it is wanted."""
        record, earlier, items = run.record, defaultdict(list), []
        record.proposals = [one for one in record.proposals if one.origin != self.origin or is_wanted(one)]
        for one in record.proposals:
            earlier[one.origin, one.source, one.head, one.class_name].append(one)
        for search in searches:
            own = earlier[self.origin, search.source, search.sample.head, search.sample.class_name]
            for one in (one for one in own if not one.is_tried):  # a clip of its sample may have gone, or come back
                one.proposal_id = self._proposal(search, one.names).proposal_id
            if new := sorted(set(search.names).difference(*(one.names for one in own))):
                own.append(self._proposal(search, new))
                record.proposals.append(own[-1])
            mine = (one for one in own if set(one.names) & set(search.names))
            items += [search.sample.item(one.proposal_id, replace(search, names=one.names)) for one in mine]
        return items

    def _proposal(self, search: Search, names: list[str]) -> Proposal:
        """Its id follows from its sample, so a change in other clips or classes redoes nothing of it."""
        sample = search.sample
        about: Row = {"origin": self.origin, "source": search.source, "names": names}
        about |= {"head": sample.head, "class_name": sample.class_name}
        clips = [[(clip.clip_id, clip.source_group) for clip in side] for side in (sample.all_own, sample.all_others)]
        return Proposal(proposal_id=settings_hash(about | {"clips": clips, "segmented": search.segmented}), **about)

    def furnish(self, run: RunState, items: list[Item[Search]]) -> Iterator[Item[Search]]:
        """The same pixels give the same cues whatever the model, so those of `--cues-from` are taken over."""
        first = run.folder.at(run.config.cues_from) if run.config.cues_from and self.origin == "pixels" else None
        waiting = {item.item_id: item for item in items}
        if first:
            same = clips_with_same_frames(first, run.folder, run.record)
            wanted = [item.item_id for item in items if all(clip.clip_id in same for clip in item.clips)]
            columns = ["item_id", "error", *(name for name, _ in _CUE_COLUMNS)]
            rows = stored_rows(first, "propose", run.record.current["propose"], columns, item_id=wanted)
            for item_id, found in groupby((row for row in rows if row["error"] is None), itemgetter("item_id")):
                if item := waiting.pop(item_id, None):
                    yield replace(item, companions=(), task=replace(item.task, found=list(found)))
        segments = stored_segments(run.folder, run.record, {c.clip_id for one in waiting.values() for c in one.clips})
        for item in waiting.values():
            own = {clip.clip_id: segments[clip.clip_id] for clip in item.clips if clip.clip_id in segments}
            yield replace(item, task=replace(item.task, segments=own))

    def runs_users_code(self, task: Search) -> bool:
        return task.has_users_edits

    def shots(self, batch: Batch[Search]) -> tuple[list[Shot], list[Shot]]:
        return batch.items[0].task.sample.shots(batch, batch.items[0].task.segments)

    def compute(self, batch: Batch[Search], settings: Settings) -> list[list[Row]]:
        from wherewhen_audit.cues.proposing import proposed, proposed_kinds
        from wherewhen_audit.cues.registry import KINDS

        search = batch.items[0].task
        if search.found:
            return [search.found]
        own, others = self.shots(batch)
        if search.propose:
            cues = {name: proposed(own, others, search.propose) for name in search.names}
        else:
            kinds = [one for one in KINDS.values() if one.kind.origin == self.origin]
            cues = proposed_kinds(own, others, [k for k in kinds if k.kind.name in search.names or k.kind.hides_others])
        named = {
            f"{name}_{number}" if number > 1 else name: one
            for name in search.names
            for number, one in enumerate(cues.get(name) or [{}], 1)
        }
        return [[row for name, one in named.items() for row in _fold_rows(name, one, search.sample, own, others)]]


def _fold_rows(name: str, cues: ByClip, sample: Sample, own: list[Shot], others: list[Shot]) -> list[Row]:
    from wherewhen_audit.cues.saving import can_be_saved, cues_as_bytes

    if not cues:
        return [{"name": name}]
    [(description, _)] = Counter(cue.description for cue in cues.values()).most_common(1)
    typical = next(cue for cue in cues.values() if cue.description == description)
    # With few groups a fold may propose nothing. Its clips meet the typical cue, unless that holds their own footage.
    spare, proposers = (
        None if typical.holds_footage and not typical.kind.swaps else typical,
        (*sample.own, *sample.others),
    )
    by_group = {clip.source_group: cues.get(clip.clip_id, spare) for clip in proposers}
    turns = [
        (by_group.get(clip.source_group, typical), {"clip_id": clip.clip_id, "is_added": is_added, "turn": turn})
        for is_added, side in ((False, sample.all_own), (True, sample.all_others))
        for turn, clip in enumerate(side)
    ]
    in_data = typical.marks(own)
    about = {"in_data": in_data, "shows_on_actor": typical.shows_on_actor(own, others)}
    is_removed, rows = in_data and typical.can_be_removed, []
    for cue in dict.fromkeys(cues.values()):
        saved = cues_as_bytes({name: cue}) if can_be_saved(cue) else None
        rows.append(
            {"name": name, "saved_as": cue.kind.saved_as, "description": cue.description, "represents": cue is typical}
            | {"proposed_by": [clip.clip_id for clip in proposers if cues.get(clip.clip_id) is not cue]}
            | {"tried_on": [turn for met, turn in turns if met is cue and (is_removed or turn["is_added"])]}
            | about
            | {"saved_cue": saved, "sha256": saved and checksum_of(saved)}
        )
    return rows
