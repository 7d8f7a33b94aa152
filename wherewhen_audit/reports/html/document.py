"""A stored run as one self-contained HTML file."""

from collections.abc import Sequence
from dataclasses import dataclass

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.cue_pictures import cue_reels, error_examples, leading_pair
from wherewhen_audit.reports.findings import read_findings
from wherewhen_audit.reports.html.examples import draw_examples
from wherewhen_audit.reports.html.mean_masks import mean_mask_pictures
from wherewhen_audit.reports.html.pages import location_of, rendered, subject_of
from wherewhen_audit.reports.html.query_tables import read_tables
from wherewhen_audit.reports.html.sections import (
    USUAL_ILLUSTRATED,
    choose_illustrated,
    class_sections,
    unlabelled_sections,
)
from wherewhen_audit.reports.summary import summarise


@dataclass(frozen=True)
class Report:
    html: str
    missing_pictures: dict[str, str]  # the reason, by clip id


def build_report(
    run: StoredRun, *, examples: int = USUAL_ILLUSTRATED, examples_for: Sequence[str] = (), root: str | None = None
) -> Report:
    """`examples` classes get example clips, unless `examples_for` names others. `root` is a moved dataset's."""
    tables = read_tables(run)
    classes = class_sections(tables)
    predicted = [] if classes else unlabelled_sections(tables)
    illustrated = choose_illustrated(classes or predicted, examples, examples_for)
    pictures = draw_examples(run, [example for section in illustrated for example in section["examples"]], root)
    missing = {clip_id: drawn.problem for clip_id, drawn in pictures.items() if drawn.problem}
    coverage = tables["coverage"].rows[0]
    findings = read_findings(run, location_of(run))
    has_pictures = examples > 0 or bool(examples_for)
    reels = cue_reels(run, [row["cue_id"] for row in findings.shortcuts]) if has_pictures else {}
    html = rendered(
        "report.html",
        run,
        record=run.record,
        thresholds=run.thresholds,
        settings={step: run.record.current_settings(step) for step in run.folder.tables},
        subject=subject_of(run),
        tables=tables,
        coverage=coverage,
        classes=classes,
        findings=findings,
        anchors={(section["head"], section["class_name"]): section["anchor"] for section in classes},
        reels=reels,
        leading_reels={row["cue_id"]: leading_pair(row, reels.get(row["cue_id"], [])) for row in findings.shortcuts},
        error_examples=error_examples(run) if has_pictures and tables["error_shares"].rows else [],
        mean_masks=mean_mask_pictures(run) if has_pictures else {},
        predicted=predicted,
        illustrated=[section["anchor"] for section in illustrated if section["examples"]],
        pictures=pictures,
        missing=missing,
    )
    return Report(html, missing)


def findings_html(run: StoredRun) -> str:
    """A fragment for a notebook."""
    return rendered("findings.html", run, summary=summarise(run), record=run.record, subject=subject_of(run))
