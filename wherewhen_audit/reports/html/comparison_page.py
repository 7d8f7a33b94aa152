"""What became of each shortcut, as one self-contained HTML file."""

from wherewhen_audit.queries.compare_shortcuts import ShortcutComparison
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.cue_pictures import Reel, cue_reels
from wherewhen_audit.reports.html.pages import rendered, subject_of


def comparison_html(comparison: ShortcutComparison, first: StoredRun, second: StoredRun) -> str:
    rows = comparison.changes.to_pylist()
    reels: dict[str, list[Reel]] = {}
    for run, in_first in ((first, True), (second, False)):
        reels |= cue_reels(run, [row["cue_id"] for row in rows if row["proven_a"] == in_first])
    subjects = [subject_of(run) for run in (first, second)]
    return rendered("comparison.html", first, second, comparison=comparison, rows=rows, reels=reels, subjects=subjects)
