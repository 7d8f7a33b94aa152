"""What became of each shortcut, as one self-contained HTML file."""

from wherewhen_audit.queries.compare_shortcuts import ShortcutComparison
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.html.examples import cue_pictures
from wherewhen_audit.reports.html.pages import rendered, subject_of
from wherewhen_audit.schemas.tables import Row

_MOST_PICTURED_CUES = 60


def comparison_html(comparison: ShortcutComparison, first: StoredRun, second: StoredRun) -> str:
    rows = comparison.changes.to_pylist()
    pictures: dict[str, list[Row]] = {}
    for run, in_first in ((first, True), (second, False)):
        pictures |= cue_pictures(
            run, [row["cue_id"] for row in rows[:_MOST_PICTURED_CUES] if row["proven_a"] == in_first]
        )
    subjects = [subject_of(run.record) for run in (first, second)]
    return rendered("comparison.html", comparison=comparison, rows=rows, pictures=pictures, subjects=subjects)
