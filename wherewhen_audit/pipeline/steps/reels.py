"""Pictures of a cue at work: a typical clip whose right answer it changed, each way, before and after."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from wherewhen_audit.cues.rounds import CONTROLLED_FROM
from wherewhen_audit.pipeline.steps.cue_items import Editing, EditingStep, cue_keys, edits_of, with_cues
from wherewhen_audit.pipeline.steps.rows import jpeg
from wherewhen_audit.pipeline.steps.step import Batch, Item, RunState, Settings
from wherewhen_audit.pipeline.steps.trial import CUE_KEY, IN_FORCE, answer_of, proposed_cues, stored_answers
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row, floats, step_table

_SHOWN = pa.struct([("jpeg", pa.binary()), ("class_index", pa.int32()), *floats("probability")])  # with its answer
MOST_REEL_FRAMES = 16


@dataclass(frozen=True)
class Showing(Editing):
    intact: Row  # the answers
    edited: Row


class Reels(EditingStep[Showing]):
    name = "reels"
    title = "Picturing cues"
    needs = ("trial",)
    table = step_table(
        "reels",
        *CUE_KEY,
        ("draw", pa.int32()),  # with the donor, this says which trial it shows
        ("donor_clip_id", pa.string()),
        ("reel", pa.struct([("frames", pa.int32()), ("intact", _SHOWN), ("edited", _SHOWN)])),
        large_columns=("reel",),
        in_force=IN_FORCE,
    )
    revision = 2

    def applies_to(self, run: RunState) -> bool:
        return "propose" in run.record.current

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        return {"trial": record.current["trial"]} | super().settings(config, record)

    def rounds(self, run: RunState) -> Iterable[list[Item[Showing]]]:
        """Only an edit that changed enough answers to get a control can prove anything."""
        from scipy.special import expit

        card, clips, items = run.record.model, {clip.clip_id: clip for clip in run.plan}, []
        proposals, cues = proposed_cues(run)

        def shown(answer: Row, proposal_id: str) -> Row:
            """In a multi-label head, the class's own probability says more than the top one."""
            head, name = proposals[proposal_id].head, proposals[proposal_id].class_name
            own = {"class_index": card.class_names[head].index(name), "probability": float(expit(answer["lead"]))}
            return own if head in card.multi_label_heads else answer

        def was_right(row: Row, head: str) -> bool:
            return clips[row["clip_id"]].labels.get(head) == card.class_names[head][row["intact"]["class_index"]]

        for (proposal_id, name), rows in stored_answers(run, proposals).items():
            is_due = (proposal_id, name) in cues and cues[proposal_id, name].is_at_hand
            for is_added in sorted({trial.is_added for trial in rows if trial.is_control and is_due}):
                edits = [row for one, row in sorted(rows.items()) if one[1:3] == (is_added, False) and answer_of(row)]
                changed = [row for row in edits if answer_of(row) == ("", not is_added, is_added)]
                changed = [row for row in changed if (row["donor_clip_id"] or row["clip_id"]) in clips]
                is_due_a_picture = changed and len(changed) >= CONTROLLED_FROM * len(edits)
                changed = [row for row in changed if was_right(row, proposals[proposal_id].head)] or changed
                changed.sort(key=lambda row: abs(row["edited"]["lead"] - row["intact"]["lead"]))
                if is_due_a_picture:
                    row = changed[len(changed) // 2]
                    keys = cue_keys(proposal_id, name, "added" if is_added else "removed")
                    keys |= {column: row[column] for column in ("is_added", "draw", "donor_clip_id")}
                    task = Showing(is_added, shown(row["intact"], proposal_id), shown(row["edited"], proposal_id))
                    donors = tuple(clips[one] for one in [row["donor_clip_id"]] if one)
                    items.append(Item(clips[row["clip_id"]], task, keys, donors))
        return [items]

    def furnish(self, run: RunState, items: list[Item[Showing]]) -> Iterator[Item[Showing]]:
        return with_cues(run, items)

    def compute(self, batch: Batch[Showing], settings: Settings) -> list[Row]:
        rows = []
        for item, (video, made) in zip(batch.items, edits_of(batch), strict=True):
            frames = min(video.shape[1], MOST_REEL_FRAMES)
            sides = made and {"intact": (video, item.task.intact), "edited": (made.edited, item.task.edited)}
            shown = {side: answer | {"jpeg": jpeg(clip, frames)} for side, (clip, answer) in (sides or {}).items()}
            rows.append({"reel": {"frames": frames} | shown} if shown else {})
        return rows
