"""A stored run as one self-contained HTML file."""

from collections.abc import Sequence
from dataclasses import dataclass

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.html.examples import cue_pictures, draw_examples
from wherewhen_audit.reports.html.pages import rendered, subject_of
from wherewhen_audit.reports.html.query_tables import read_tables
from wherewhen_audit.reports.html.sections import choose_illustrated, class_sections, unlabelled_sections
from wherewhen_audit.reports.summary import leak_lines, summarise
from wherewhen_audit.text import counted, first_few

_MOST_PICTURED_CUES = 60


@dataclass(frozen=True)
class Report:
    html: str
    shortcuts: list[str]
    judged_classes: int
    pending_clips: int
    missing_pictures: dict[str, str]  # the reason, by clip id
    proven: list[str]
    untested_classes: list[str] | None  # whose cues were not tested; None if the tests are absent or unfinished

    def require_every_class_tested(self) -> None:
        if self.pending_clips or self.untested_classes is None:
            raise RunStoppedError(
                "--fail-on-proven needs finished cue tests, and 8 clips of each class from 4 source groups. Repeat the "
                "run's command, without --skip-cues, and with --retry-failed if any have failed."
            )
        if self.untested_classes:
            raise RunStoppedError(
                f"The cues of {counted(len(self.untested_classes), 'class', 'classes')} were not tested "
                f"({first_few(self.untested_classes)}). Finish the run, add clips of them, or give --excuse."
            )

    def passes_gate(self) -> bool:
        """Whether no shortcut is suspected. A run that is too far from done to say so is refused."""
        if self.pending_clips and not self.shortcuts:
            raise RunStoppedError(
                f"A partial run cannot pass --fail-on-shortcuts (clips still to be screened: {self.pending_clips:,}). "
                "Repeat the run's command to finish it."
            )
        return not self.shortcuts


def build_report(
    run: StoredRun, *, examples: int = 20, examples_for: Sequence[str] = (), root: str | None = None
) -> Report:
    """`examples` classes get example clips, unless `examples_for` names others. `root` is a moved dataset's."""
    tables = read_tables(run)
    classes = class_sections(tables)
    predicted = [] if classes else unlabelled_sections(tables)
    illustrated = choose_illustrated(classes or predicted, examples, examples_for)
    pictures = draw_examples(run, [example for section in illustrated for example in section["examples"]], root)
    missing = {clip_id: drawn.problem for clip_id, drawn in pictures.items() if drawn.problem}
    coverage = tables["coverage"].rows[0]
    shortcuts = [section for section in classes if section["suspected_shortcut"]]
    judged = [section for section in classes if section["head"] != "noun" and section["reliance_low"] is not None]
    proven = [row for row in tables["shortcuts"].rows if row["proven"]]
    cue_coverage = tables["cue_coverage"].rows
    html = rendered(
        "report.html",
        record=run.record,
        thresholds=run.thresholds,
        settings={stage: run.record.current_settings(stage) for stage in run.folder.tables},
        subject=subject_of(run.record),
        tables=tables,
        coverage=coverage,
        classes=classes,
        shortcuts=shortcuts,
        judged=judged,
        proven=proven,
        leak_lines=leak_lines(run),
        cue_pictures=cue_pictures(run, [row["cue_id"] for row in proven[:_MOST_PICTURED_CUES]]),
        predicted=predicted,
        illustrated=[section["anchor"] for section in illustrated if section["examples"]],
        pictures=pictures,
        missing=missing,
    )
    untested = [
        row["class_name"]
        for row in cue_coverage
        if not row["tested"] and (row["head"], row["class_name"]) not in run.excused
    ]
    return Report(
        html,
        [section["class_name"] for section in shortcuts],
        len(judged),
        coverage["pending"],
        missing,
        [f"{row['class_name']}, {row['description']}" for row in proven],
        untested if any(row["tested"] for row in cue_coverage) and not run.has_unfinished_cue_tests() else None,
    )


def findings_html(run: StoredRun) -> str:
    """A fragment for a notebook."""
    values = {"record": run.record, "subject": subject_of(run.record), "location": run.folder.location}
    return rendered("findings.html", summary=summarise(run), **values)
