"""What every HTML page shares: the templates' environment, names for its subject, and saving."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import jinja2

from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.queries.library import views
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.queries.sharing import Pathless, home_folders
from wherewhen_audit.reports import palette
from wherewhen_audit.reports.columns import COLUMNS, all_cells, cells
from wherewhen_audit.reports.tables import csv_line, latex_text, table_text, to_paper_latex
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.storage import files
from wherewhen_audit.storage.atomic import save_output
from wherewhen_audit.text import counted

_NAME_IN_RUN = "report.html"


def rendered(template: str, *runs: StoredRun, **values: Any) -> str:
    """With no absolute path of these runs, nor any other."""
    pathless = Pathless(*(run.database.snapshot for run in runs))
    is_location_cut = location_of(runs[0]) != runs[0].folder.location
    return _environment().get_template(template).render(**pathless(values), is_location_cut=is_location_cut)


def save_page(html: str, run: StoredRun, out: Path | None) -> str:
    """Writes to `out`, or else into the run, and says where."""
    if out is not None:
        write_page(html, out)
        return str(out)
    location = f"{run.folder.location.rstrip('/')}/{_NAME_IN_RUN}"
    try:
        run.folder.write_bytes(_NAME_IN_RUN, html.encode())
    except RunStoppedError as error:
        cause = getattr(error.__cause__, "strerror", None) or error.__cause__
        raise RunStoppedError(f"Cannot write {location}: {cause}. Give `report` another place with --out.") from error
    return location


def write_page(html: str, out: Path) -> None:
    require_page_name(out)
    save_output(out, html.encode())


def require_page_name(out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise AuditError(f"The page is an HTML file, and {out} is not. Give --out a name that ends in .html.")


def subject_of(run: StoredRun) -> dict[str, str]:
    """Short names of the model and the data. A reviewer has no use for the folders that they were in."""
    spec, dataset = run.record.model.spec, run.record.dataset
    folder = "" if dataset.root in home_folders(run.record) else _last_part(dataset.root)
    is_generic = dataset.name in ("folder", "manifest", "filelist")
    name = (f"the folder {folder}" if folder else f"a {dataset.name}") if is_generic else dataset.name
    name = "a torch Dataset" if dataset.name == TORCH_DATASET else name
    return {
        "model": spec if re.fullmatch(r"hf:[\w-]+/[\w.-]+", spec) else _last_part(spec),
        "dataset": f"{name} ({dataset.split})" if dataset.split else name,
    }


def location_of(run: StoredRun) -> str:
    """As a page may name it."""
    location = run.folder.location
    return _last_part(location) if files.absolute(location).rstrip("/") == location.rstrip("/") else location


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
        "alike": lambda rows, *keys: [(key, list(run)) for key, run in groupby(rows, itemgetter(*keys))],
        "jpeg_uri": lambda content: f"data:image/jpeg;base64,{base64.b64encode(content).decode()}",
        "png_uri": lambda content: f"data:image/png;base64,{base64.b64encode(content).decode()}",
        "settings": _settings_text,
        "csv_uri": lambda rows: _download("text/csv", table_text(rows, "csv")),
        "csv_line": csv_line,
        "text_uri": lambda text: _download("text/plain", str(text)),
        "latex_text": latex_text,
        "latex_uri": lambda rows, name: _download(
            "application/x-tex", to_paper_latex(all_cells(name, rows.to_pylist()))
        ),
        "cells": lambda row, name: cells(name, row),
    }
    environment.globals |= {
        "palette": palette,
        "columns": COLUMNS,
        "views": views(),
        "version": metadata.version("wherewhen-audit"),
    }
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
