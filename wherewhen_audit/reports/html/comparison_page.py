"""What became of accuracy and of each shortcut, as one self-contained HTML file."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from wherewhen_audit.queries.compare_shortcuts import ShortcutComparison
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.comparison import MEANINGS, in_words
from wherewhen_audit.reports.cue_pictures import Reel, cue_reels
from wherewhen_audit.reports.html.pages import rendered, subject_of
from wherewhen_audit.storage import files

_ANSWERS = """
    select intact_answer, edited_answer, donor_clip_id from cue_trials where cue_id = ? and clip_id = ? and draw = ?
"""


@dataclass(frozen=True)
class AnsweredReel:
    reel: Reel
    answers: list[str | None]  # of the two models; None if one has not seen this very clip


def comparison_html(comparison: ShortcutComparison, first: StoredRun, second: StoredRun) -> str:
    rows, runs, names = comparison.changes.to_pylist(), (first, second), _names(first, second)
    reels: dict[str, list[AnsweredReel]] = {}
    for side, run in enumerate(runs):
        own = {row["id_b" if side else "id_a"]: row for row in rows if row["proven_a"] != bool(side)}
        for cue_id, found in cue_reels(run, list(own)).items():
            row, other_side = own[cue_id], 1 - side
            shown = found[:2] if row["measure"] == "recall_lost" else found[-2:]
            asked = [row["id_b" if other_side else "id_a"], shown[0].clip_id, shown[0].draw]
            other = next(iter(runs[other_side].rows(_ANSWERS, asked)), {})
            other = other if other.get("donor_clip_id") == shown[0].donor_clip_id else {}
            reels[row["cue_id"]] = [
                AnsweredReel(reel, [reel.answer, other.get(column)][:: -1 if side else 1])
                for reel, column in zip(shown, ("intact_answer", "edited_answer"), strict=True)
            ]
    return rendered(
        "comparison.html",
        first,
        second,
        comparison={"changes": comparison.table, "unsearched": comparison.unsearched},
        has_reels=bool(reels),
        worse_classes=comparison.classes.worse_classes,
        words=in_words(comparison, names[1]),
        names=names,
        meanings=MEANINGS,
        rows=rows,
        reels=reels,
        subjects=[subject_of(run) for run in runs],
    )


def _names(first: StoredRun, second: StoredRun) -> tuple[str, str]:
    """As few of their folders' last parts as tell them apart."""
    a, b = (PurePosixPath(files.absolute(run.folder.location)).parts for run in (first, second))
    count = next((count for count in range(1, len(a)) if a[-count:] != b[-count:]), 1)
    return "/".join(a[-count:]), "/".join(b[-count:])
