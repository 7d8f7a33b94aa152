"""A stored run as one self-contained HTML file."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2

from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.queries.library import views
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports import palette
from wherewhen_audit.reports.html.examples import cue_pictures, draw_examples
from wherewhen_audit.reports.html.query_tables import read_tables
from wherewhen_audit.reports.html.sections import choose_illustrated, class_sections, unlabelled_sections
from wherewhen_audit.reports.summary import summarise
from wherewhen_audit.reports.tables import to_csv, to_latex
from wherewhen_audit.schemas.run_record import TORCH_DATASET, RunRecord
from wherewhen_audit.storage.atomic import save_output
from wherewhen_audit.text import counted, first_few

_NAME_IN_RUN = "report.html"
_MOST_PICTURED_CUES = 60


@dataclass(frozen=True)
class Report:
    html: str
    shortcuts: list[str]
    judged_classes: int
    pending_clips: int
    missing_pictures: dict[str, str]  # the reason, by clip id
    proven: list[str]
    untested_classes: list[str] | None  # whose cues were not tested; None if no class's were

    def require_every_class_tested(self) -> None:
        if self.pending_clips or self.untested_classes is None:
            raise RunStoppedError(
                "--fail-on-proven needs a finished run with cue tests. Repeat the run's command, without --skip-cues."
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
    html = (
        _environment()
        .get_template("report.html")
        .render(
            record=run.record,
            thresholds=run.thresholds,
            settings={stage: run.record.current_settings(stage) for stage in run.folder.tables},
            subject=_subject(run.record),
            tables=tables,
            coverage=coverage,
            classes=classes,
            shortcuts=shortcuts,
            judged=judged,
            proven=proven,
            cue_pictures=cue_pictures(run, [row["cue_id"] for row in proven[:_MOST_PICTURED_CUES]]),
            predicted=predicted,
            illustrated=[section["anchor"] for section in illustrated if section["examples"]],
            pictures=pictures,
            missing=missing,
        )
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
        untested if any(row["tested"] for row in cue_coverage) else None,
    )


def save_report(report: Report, run: StoredRun, out: Path | None) -> str:
    """Writes to `out`, or else into the run, and says where."""
    if out is not None and out.suffix.lower() not in (".html", ".htm"):
        raise AuditError(f"The report is an HTML file, and {out} is not. Give --out a name that ends in .html.")
    if out is not None:
        save_output(out, report.html.encode())
        return str(out)
    location = f"{run.folder.location.rstrip('/')}/{_NAME_IN_RUN}"
    try:
        run.folder.write_bytes(_NAME_IN_RUN, report.html.encode())
    except OSError as error:
        raise AuditError(f"Cannot write {location}: {error}. Give `report` another place with --out.") from error
    return location


def findings_html(run: StoredRun) -> str:
    """A fragment for a notebook."""
    return (
        _environment()
        .get_template("findings.html")
        .render(summary=summarise(run), record=run.record, subject=_subject(run.record), location=run.folder.location)
    )


def _subject(record: RunRecord) -> dict[str, str]:
    """Short names of the model and the data. A reviewer has no use for the folders that they were in."""
    spec, dataset = record.model.spec, record.dataset
    is_generic = dataset.name in ("folder", "manifest", "filelist", TORCH_DATASET)
    name = (_last_part(dataset.root) or dataset.name) if is_generic else dataset.name
    return {
        "model": spec if re.fullmatch(r"hf:[\w-]+/[\w.-]+", spec) else _last_part(spec),
        "dataset": f"{name} ({dataset.split})" if dataset.split else name,
    }


def _last_part(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wherewhen_audit.reports.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": lambda share, digits=0: "\N{EN DASH}" if share is None else f"{share:.{digits}%}",
        "decimal": lambda value: "\N{EN DASH}" if value is None else f"{value:z.2f}",
        "counted": counted,
        "jpeg_uri": lambda content: f"data:image/jpeg;base64,{base64.b64encode(content).decode()}",
        "settings": _settings_text,
        "csv_uri": lambda frame: _download("text/csv", to_csv(frame)),
        "latex_uri": lambda frame: _download("application/x-tex", to_latex(frame)),
    }
    environment.globals |= {"palette": palette, "views": views(), "version": metadata.version("wherewhen-audit")}
    return environment


def _settings_text(settings: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return f"({_settings_text(value)})"
        if isinstance(value, list):
            return f"[{', '.join(map(text, value))}]"
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    return ", ".join(f"{name} {text(value)}" for name, value in settings.items())


def _download(media_type: str, text: str) -> str:
    return f"data:{media_type};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
