"""The survey of the bars, blank frames and cards that go with one class. A model may rest on them."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

import pyarrow as pa

from wherewhen_audit.pipeline.steps.cue_sample import labels_of
from wherewhen_audit.pipeline.steps.step import RunState, Settings, Survey
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.run_record import RunRecord
from wherewhen_audit.schemas.tables import Row, floats
from wherewhen_audit.storage.ledger import stored_rows

_NARROWEST_BARS = 0.06  # of the frame, both together
_LEAST_EXCESS = 0.1  # of the class's clips that have it, over the others'
_FALSE_DISCOVERY_RATE = 0.05


class Wrapping(NamedTuple):
    kind: str
    description: str
    card: int = 0


Carriers = dict[Wrapping, dict[str, int]]  # the clips that have each, with a frame that shows it


class Wrappings(Survey):
    name = "wrappings"
    title = "Counting bars and cards"
    needs = ("relatives",)
    schema = pa.schema(
        [(name, pa.string()) for name in ("head", "class_name", "kind", "description")]
        + floats("share_of_class", "share_of_others")
        + [("example_clip_id", pa.string()), ("example_frame", pa.int32())]
    )

    def settings(self, config: RunConfig, record: RunRecord) -> Settings:
        return {"relatives": record.current["relatives"]} | super().settings(config, record)

    def compute(self, run: RunState) -> list[Row]:
        """By Fisher's exact test, in which a recording counts once."""
        from scipy import stats

        relatives = run.folder.read_survey("relatives", run.record.current["relatives"]).drop_columns("links")
        by_clip = {row["clip_id"]: row for row in relatives.to_pylist()}
        carriers, rows, tables = _carriers(run, by_clip), list[Row](), []
        for head, by_class in labels_of(run.screened_clips()).items():
            classes_of = defaultdict(list)
            for name, clip in ((name, clip) for name, own in by_class.items() for clip in own):
                classes_of[clip.clip_id].append(name)
            units = {(name, by_clip[one]["inferred_group"]) for one, names in classes_of.items() for name in names}
            sizes = Counter(name for name, _ in units)
            for wrapping, frames in carriers.items() if len(by_class) > 1 else ():
                labelled, own = sorted(frames.keys() & classes_of.keys()), defaultdict(list)
                for name, clip_id in ((name, one) for one in labelled for name in classes_of[one]):
                    own[name].append(clip_id)
                groups = {name: len({by_clip[one]["inferred_group"] for one in ids}) for name, ids in own.items()}
                for name, ids in own.items():
                    others = max(1, len(classes_of) - len(by_class[name]))
                    shares = len(ids) / len(by_class[name]), (len(labelled) - len(ids)) / others
                    values = (head, name, *wrapping[:2], *shares, ids[0], frames[ids[0]])
                    rows.append(dict(zip(self.schema.names, values, strict=True)))
                    tables.append((groups[name] - 1, len(units), sum(groups.values()), sizes[name]))
        q_values = stats.false_discovery_control(stats.hypergeom.sf(*zip(*tables, strict=True))) if rows else ()
        return [
            row
            for row, q_value in zip(rows, q_values, strict=True)
            if q_value <= _FALSE_DISCOVERY_RATE and row["share_of_class"] - row["share_of_others"] >= _LEAST_EXCESS
        ]


def _carriers(run: RunState, relatives: dict[str, Row]) -> Carriers:
    from wherewhen_audit.method.scanning.cards import NO_CARD

    carriers: Carriers = defaultdict(dict)
    for row in stored_rows(run.folder, "screen", run.record.current["screen"], ["clip_id", "wrapping"]):
        if not row["wrapping"] or (clip_id := row["clip_id"]) not in relatives:
            continue
        (top, bottom, left, right), is_blank = row["wrapping"]["bars"], row["wrapping"]["is_blank"]
        for words, width in {"bars above and below": top + bottom, "bars at the sides": left + right}.items():
            if width >= _NARROWEST_BARS:
                carriers[Wrapping("border", f"a border of {words}")][clip_id] = len(is_blank) // 2
        for frame, card in enumerate(relatives[clip_id]["cards"]):
            if card != NO_CARD:
                carriers[Wrapping("card", "a card that unrelated clips share", card)].setdefault(clip_id, frame)
            elif is_blank[frame]:
                carriers[Wrapping("card", "a blank or nearly blank frame")].setdefault(clip_id, frame)
    return carriers
