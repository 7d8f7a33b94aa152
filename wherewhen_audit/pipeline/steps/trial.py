"""Trials: the model's answer on one clip, with one cue added or removed, or under that edit's control."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from wherewhen_audit.cues.rounds import Answer, Sample, StoppingRule, Trial
from wherewhen_audit.pipeline.steps.cue_items import Editing, EditingStep, cue_keys, edits_of, with_cues
from wherewhen_audit.pipeline.steps.rows import non_finite
from wherewhen_audit.pipeline.steps.step import Batch, Item, RunState, Settings
from wherewhen_audit.pipeline.steps.swaps import Swaps
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.cue_records import FIRST_CUE_CLIPS, CueKind, Proposal
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import FLOATS, ITEM_KEY, Row, floats, step_table
from wherewhen_audit.storage.ledger import intact_logits, stored_rows

if TYPE_CHECKING:
    from torch import Tensor

# The model's answer, that answer's probability, and the lead of the cue's class over its best rival.
_ANSWER = pa.struct([("class_index", pa.int32()), *floats("probability", "lead")])
CUE_KEY = [*ITEM_KEY, ("proposal_id", pa.string()), ("name", pa.string()), ("is_added", pa.bool_())]
IN_FORCE = "proposal_id in (select proposal_id from stored_proposals)"


@dataclass(frozen=True)
class Trying(Editing):
    is_control: bool
    head: str
    class_index: int
    screened: tuple[int | None, np.ndarray] | None = None  # the frames' checksum and logits, which spare a pass


class Unscored(NamedTuple):
    keys: list[tuple[int, bool]]  # an item's place in the batch, and whether the clip is edited
    videos: np.ndarray


@dataclass
class ProposedCue:
    proposal: Proposal
    kind: CueKind
    is_at_hand: bool
    turns: dict[bool, dict[int, str]] = field(default_factory=lambda: {True: {}, False: {}})  # clips, by `is_added`

    @property
    def sample(self) -> Sample:
        return {is_added: [clips[turn] for turn in sorted(clips)] for is_added, clips in self.turns.items()}


class Trials(EditingStep[Trying]):
    name = "trial"
    title = "Testing cues"
    needs = ("propose", "propose_given")
    uses = "classifier"
    unit = "trials"
    table = step_table(
        "trial",
        *CUE_KEY,
        ("is_control", pa.bool_()),
        ("draw", pa.int32()),
        ("donor_clip_id", pa.string()),  # of a swap
        ("intact", _ANSWER),
        ("edited", _ANSWER),
        ("edited_logits", FLOATS),
        large_columns=("edited_logits",),
        in_force=IN_FORCE,
    )

    def applies_to(self, run: RunState) -> bool:
        return "propose" in run.record.current

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        """The stopping rule is none of them: a larger budget only adds trials."""
        return {"propose": record.current["propose"]} | super().settings(config, record)

    def rounds(self, run: RunState) -> Iterator[list[Item[Trying]]]:
        """Each is planned from the answers so far. A proposal is shown once none of its cues calls for more."""
        clips, names = {clip.clip_id: clip for clip in run.plan}, run.record.model.class_names
        rule = StoppingRule(run.config.cue_clips, run.config.rule_out_below, sum(map(len, names.values())))
        brief = replace(rule, most_clips=min(rule.most_clips, FIRST_CUE_CLIPS))
        (proposals, cues), swaps = proposed_cues(run), Swaps(run)
        planned: set[str] = set()
        while proposals:
            stored, items, unsettled = stored_answers(run, proposals), [], set()
            for (proposal_id, name), cue in cues.items():
                if (proposal := proposals.get(proposal_id)) is None:
                    continue
                known, index = stored[proposal_id, name], names[proposal.head].index(proposal.class_name)
                answers = {trial: answer_of(row, clips[trial.clip_id].source_group) for trial, row in known.items()}
                sample = swaps.possible(proposal, cue.kind, cue.sample) if cue.kind.swaps else cue.sample
                for trial in (rule if cue.kind.can_be_shortcut else brief).trials_due(cue.kind, sample, answers):
                    role = "control" if trial.is_control else "edit"
                    keys = cue_keys(proposal_id, name, f"{role}{trial.draw or ''}", trial.clip_id)
                    is_new = cue.is_at_hand and keys["item_id"] not in planned
                    if trial not in known or (is_new and known[trial]["error"]):  # a failure may be tried again
                        unsettled.add(proposal_id)
                    if is_new:
                        donors = (swaps.donor(proposal, cue.kind, trial),) if cue.kind.swaps else ()
                        keys |= trial._asdict() | {"donor_clip_id": donors[0].clip_id if donors else None}
                        task = Trying(trial.is_added, trial.is_control, proposal.head, index)
                        items.append(Item(clips[trial.clip_id], task, keys, donors))
            if swaps.segment([item.clip for item in items if item.companions]):
                continue  # those that could not be parted make way for others
            planned.update(item.item_id for item in items)
            counts = Counter(proposal_id for (proposal_id, _), rows in stored.items() for _ in rows)
            for proposal in proposals.values():
                proposal.is_tried = proposal.proposal_id not in unsettled
                proposal.trials = counts[proposal.proposal_id]
            if not items:
                return
            yield items
            proposals = {proposal_id: proposals[proposal_id] for proposal_id in unsettled}

    def furnish(self, run: RunState, items: list[Item[Trying]]) -> Iterator[Item[Trying]]:
        run.keep_frames({clip.clip_id for item in items for clip in item.clips})  # for their controls
        screened = intact_logits(run.folder, run.record, {item.clip.clip_id for item in items})
        for item in with_cues(run, items):
            yield replace(item, task=replace(item.task, screened=screened.get((item.clip.clip_id, item.task.head))))

    def feed(self, batch: Batch[Trying], settings: Settings) -> Unscored:
        import torch

        videos: dict[tuple[int, bool], Tensor] = {}
        with torch.no_grad():
            for place, (item, (video, made)) in enumerate(zip(batch.items, edits_of(batch), strict=True)):
                if made:
                    videos[place, True] = (made.control() if item.task.is_control else made.edited).clamp(0, 1)
                # A Dataset may augment at random, and a file may have been replaced.
                if not item.task.screened or item.task.screened[0] != batch.checksum(item.clip):
                    videos[place, False] = video
        return Unscored(list(videos), torch.stack(list(videos.values())).numpy() if videos else np.empty(0))

    def compute(self, batch: Batch[Trying], settings: Settings) -> list[Row]:
        import torch

        keys, videos = batch.fed
        scored: dict[tuple[int, bool], np.ndarray] = {}
        for start in range(0, len(keys), size := len(batch.items)):  # a batch is sized for one clip an item
            with torch.no_grad():
                heads = batch.model.exact(torch.tensor(videos[start : start + size], device=batch.model.device))
            logits = {head: values.cpu().numpy() for head, values in heads.items()}
            own = enumerate(keys[start : start + size])
            scored |= {key: logits[batch.items[key[0]].task.head][row] for row, key in own}
        rows = []
        for place, task in enumerate(item.task for item in batch.items):
            intact = task.screened[1] if task.screened and (place, False) not in scored else scored[place, False]
            edited = scored.get((place, True), intact)  # a clip that lacks the cue stays as it is
            rows.append(_row(task, intact, edited, batch.model.multi_label_heads))
        return rows


def stored_answers(run: RunState, proposal_ids: Collection[str]) -> dict[tuple[str, str], dict[Trial, Row]]:
    """Each trial's latest row, by proposal and cue."""
    columns = ["proposal_id", "name", "error", "intact", "edited", "donor_clip_id", *Trial._fields]
    found: dict[tuple[str, str], dict[Trial, Row]] = defaultdict(dict)
    for row in stored_rows(run.folder, "trial", run.record.current["trial"], columns, proposal_id=proposal_ids):
        trial = Trial(row["clip_id"], row["is_added"], row["is_control"], row["draw"] or 0)
        found[row["proposal_id"], row["name"]][trial] = row
    return found


def answer_of(row: Row, source_group: str = "") -> Answer | None:
    if row["error"] or not row["edited"]:
        return None
    return Answer(source_group, row["intact"]["lead"] > 0, row["edited"]["lead"] > 0)


def proposed_cues(run: RunState) -> tuple[dict[str, Proposal], dict[tuple[str, str], ProposedCue]]:
    """The proposals in force that have their rows, and their cues by proposal and name."""
    in_force = {
        one.proposal_id: one for one in run.record.proposals if one.origin == "given" or not run.config.skip_cues
    }
    kinds = {kind.saved_as: kind for kind in run.record.cue_kinds}
    proposals, cues, columns = {}, {}, ["item_id", "name", "saved_as", "error", "tried_on", "sha256"]  # type: ignore[var-annotated]
    for row in stored_rows(run.folder, "propose", run.record.current["propose"], columns, item_id=in_force):
        if row["error"] is None:
            proposal = proposals[row["item_id"]] = in_force[row["item_id"]]
            if row["tried_on"]:
                is_at_hand = bool(row["sha256"] or run.inputs.edits_of(proposal.source, run.record))
                new = ProposedCue(proposal, kinds[row["saved_as"]], is_at_hand)
                cue = cues.setdefault((row["item_id"], row["name"]), new)
                for turn in row["tried_on"]:
                    cue.turns[turn["is_added"]][turn["turn"]] = sys.intern(turn["clip_id"])
    return proposals, cues


def _row(task: Trying, intact: np.ndarray, edited: np.ndarray, multi_label_heads: Collection[str]) -> Row:
    from scipy.special import expit, softmax

    def answer(logits: np.ndarray) -> Row:
        is_multi_label, top = task.head in multi_label_heads, int(logits.argmax())
        lead = logits[task.class_index] - (0 if is_multi_label else np.delete(logits, task.class_index).max())
        return {"class_index": top, "probability": (expit if is_multi_label else softmax)(logits)[top], "lead": lead}

    if not (np.isfinite(intact).all() and np.isfinite(edited).all()):
        return non_finite("output, with a cue added or removed,")
    return {"intact": answer(intact), "edited": answer(edited), "edited_logits": edited}
