"""What the commands call, and the public functions among that.

Each function imports what it needs when it is called: `--help` waits for nothing, reading a run needs no torch, and
explaining a tensor needs no DuckDB.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.config import AUDIT, SCAN, OptionSet, RunConfig

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from torch import Tensor

    from wherewhen_audit.pipeline.check.preflight import Preflight
    from wherewhen_audit.pipeline.inputs.inputs import Live
    from wherewhen_audit.pipeline.progress import Progress
    from wherewhen_audit.pipeline.repair.augmented import AugmentedDataset
    from wherewhen_audit.pipeline.run import Run
    from wherewhen_audit.queries.compare import Comparison
    from wherewhen_audit.queries.compare_shortcuts import ShortcutComparison
    from wherewhen_audit.queries.evaluation import Evaluation
    from wherewhen_audit.reports.comparison import ComparisonWords
    from wherewhen_audit.reports.figures.batch_masks import BatchMasks
    from wherewhen_audit.reports.figures.clip_figure import ClipFigure
    from wherewhen_audit.reports.html.document import Report
    from wherewhen_audit.reports.scan_summary import ScanSummary
    from wherewhen_audit.reports.status import Status
    from wherewhen_audit.reports.summary import Summary


def audit(model: Callable[..., Any] | str | os.PathLike[str] | None, data: Any, **options: Any) -> Run:
    """Audit a model on a dataset, and write the report into the run. The same call resumes.

    `model` is an `nn.Module`, which is left as it was, a function of a batch of clips that gives scores or class names,
    or a SPEC. `data` is a dataset's name, a folder of class folders, a manifest (a path or a DataFrame), or a Dataset,
    indexed or iterable, whose items are `(video, label)`, `(video, label, group)` or as video libraries give them.
    By default a video is (3, T, H, W) in [0, 1]; `layout`, `mean` and `std` say otherwise, for the Dataset and the
    model alike.

    `options` are those of the command `run`, such as `out`, `class_names` and `masks_per_class`. The work is done in
    this process, unless `workers` or `address` asks for Ray.
    """
    from wherewhen_audit.pipeline.inputs.python_call import read_call

    finished = run(*read_call(model, data, options))
    finished.report()
    return finished


def scan(data: Any, **options: Any) -> Run:
    """Scan a dataset with no model, for leaks between its splits, hidden sources, and what gives a class away.

    `data` is as for `audit`, or a dict of torch Datasets by split. `options` are those of the command `scan`, such as
    `out` and `encoder`. It writes its report into the run, and the same call resumes.
    """
    from wherewhen_audit.pipeline.inputs.python_call import read_call

    finished = run_scan(*read_call(None, data, options, SCAN))
    finished.report()
    return finished


def compare(
    run_a: Run | str | os.PathLike[str],
    run_b: Run | str | os.PathLike[str],
    *,
    shortcuts: bool = False,
    try_cues: bool = False,
    masks: bool = False,
) -> pd.DataFrame:
    """The paired change from one run to another in each class's reliance and accuracy. Needs no model and no video.

    With `shortcuts`, a row for each cue that either run proves, with its `change`, such as `gone` or `new`.
    `try_cues` first adds to each run the other's cues that it lacks, which takes its model and its clips.
    With `masks`, a row for each class, with how alike its masks are and where they have `moved`.
    """
    first, second = (open_run(one) if isinstance(one, str | os.PathLike) else one for one in (run_a, run_b))
    if masks and (shortcuts or try_cues):
        raise AuditError("masks and shortcuts give different tables. Ask for one at a time.")
    if masks:
        return compare_masks(first, second).to_pandas()
    if shortcuts or try_cues:
        return compare_shortcuts(first, second, try_cues=try_cues).table.to_pandas()
    return compare_runs(first, second).changes.to_pandas()


def open_run(
    location: str | os.PathLike[str], *, thresholds: Mapping[str, Any] | None = None, excuse: Iterable[str] = ()
) -> Run:
    """Open a run in a folder or on S3, finished or not.

    `thresholds` overrides the verdicts' parameters by name. `excuse` names what is fair evidence for a class, as
    `[HEAD:]CLASS[:KIND][=REASON]`. Neither changes the stored run.
    """
    from wherewhen_audit.pipeline.registry import run_folder
    from wherewhen_audit.pipeline.run import Run
    from wherewhen_audit.pipeline.scan.run import Scan

    folder = run_folder(location)
    opened = {"audit": Run, "scan": Scan}[folder.read_record().kind]
    return opened(folder, thresholds or {}, [excuse] if isinstance(excuse, str) else excuse)


def explain(model: Callable[[Tensor], object], video: Tensor, preset: str = "fast", *, seed: int = 0) -> BatchMasks:
    """Find where and when `model` finds the evidence for its own prediction on each clip.

    `video` is (B, 3, T, H, W) in [0, 1]. The result has `.appearance` (B, T, H, W) and `.motion` (B, T) in [0, 1],
    and `.keep` (B, T), on the device of `video`. The work runs on the model's device. The model is left as it was.
    `.informative` (B,) is false where an empty or a random mask does as well.
    """
    from wherewhen_audit.method.masks.explain import explain_tensor
    from wherewhen_audit.reports.figures.batch_masks import BatchMasks

    checked = explain_tensor(model, video, preset, seed)
    masks, clips = checked.masks, video.detach().float()
    return BatchMasks(**asdict(masks), _video=clips, informative=checked.is_informative)


# Commands that run a model.


def read_config(file: Path | None, flags: dict[str, Any], accepted: OptionSet = AUDIT) -> RunConfig:
    from wherewhen_audit.pipeline.inputs.config_file import build_config

    return build_config(file, flags, accepted)


def own_the_process() -> None:
    """For a program that does nothing but run a model: tunes what a library would have to leave alone."""
    import torch

    from wherewhen_audit.allocation import allocated_cores
    from wherewhen_audit.models.speedups.allocator import keep_freed_memory

    keep_freed_memory()
    torch.set_num_threads(min(torch.get_num_threads(), allocated_cores()))


def run(config: RunConfig, live: Live | None = None) -> Run:
    with progress_shown() as progress:
        with progress.waiting("Starting"):
            from wherewhen_audit.pipeline.audit import run_audit
        examples: dict[str, Any] = {}
        finished = open_run(run_audit(config, progress, live, examples).location)
    finished.live, finished.frames_at_hand = live, examples
    return finished


def run_scan(config: RunConfig, live: Live | None = None) -> Run:
    with progress_shown() as progress:
        with progress.waiting("Starting"):
            from wherewhen_audit.pipeline.scan.scan import run_scan
        return open_run(run_scan(config, progress, live).location)


def progress_shown() -> AbstractContextManager[Progress]:
    from wherewhen_audit.pipeline.progress import terminal_progress

    return terminal_progress()


def check(config: RunConfig, sample_size: int) -> Preflight:
    from wherewhen_audit.pipeline.check.preflight import Preflight

    return Preflight(config, sample_size)


def evaluate(config: RunConfig, methods: Sequence[str], seeds: int) -> tuple[Evaluation, str]:
    """The tables, and the folder in the run that they are saved to."""
    from wherewhen_audit.pipeline.evaluation import run_evaluation
    from wherewhen_audit.queries.evaluation import evaluation
    from wherewhen_audit.reports.tables import to_csv, to_latex

    with progress_shown() as progress:
        folder = run_evaluation(config, methods, seeds, progress)
    tables = evaluation(open_run(folder.location))
    for name, table in vars(tables).items():
        folder.write_bytes(f"evaluation/{name}.csv", to_csv(table).encode())
        folder.write_bytes(f"evaluation/{name}.tex", to_latex(table).encode())
    return tables, f"{folder.location}/evaluation"


def explain_video(
    video: str,
    out: Path,
    start_seconds: float | None,
    duration_seconds: float | None,
    seed: int,
    options: Mapping[str, Any],
) -> ClipFigure:
    from wherewhen_audit.reports.figures.figure import figure_format

    figure_format(out)  # before the wait for torch and the masks

    from wherewhen_audit.pipeline.single_video import explain_file

    figure = explain_file(video, start_seconds, duration_seconds, seed, options)
    figure.write(out)
    return figure


# Commands that read a run.


def summarise(run: Run) -> Summary:
    from wherewhen_audit.reports.summary import summarise

    return summarise(run)


def summarise_scan(run: Run) -> ScanSummary:
    from wherewhen_audit.reports.scan_summary import summarise_scan

    return summarise_scan(run)


def write_split(run: Run, out: Path) -> tuple[pd.DataFrame, list[str]]:
    """The manifest, and what is amiss with it."""
    from wherewhen_audit.queries.resplit import resplit
    from wherewhen_audit.storage.atomic import save_output

    if out.exists():
        raise AuditError(f"{out} exists. Give --out a new name.")
    manifest, doubts = resplit(run)
    save_output(out, manifest.to_csv(index=False, lineterminator="\n").encode())
    return manifest, doubts


def status(run: Run) -> Status:
    from wherewhen_audit.reports.status import read_status

    return read_status(run)


def query(run: Run, text: str | None, **tables: Any) -> pa.Table:
    """With no text, the views and their columns."""
    from wherewhen_audit.queries.catalogue import as_sql, describe_views

    return describe_views(run) if text is None else run.arrow(as_sql(text), None, **tables)


def _require_audits(*runs: Run) -> None:
    for one in runs:
        one.require_audit("compare")


def compare_runs(run_a: Run, run_b: Run) -> Comparison:
    from wherewhen_audit.queries.compare import compare_runs

    _require_audits(run_a, run_b)
    return compare_runs(run_a, run_b)


def compare_masks(run_a: Run, run_b: Run) -> pa.Table:
    from wherewhen_audit.queries.compare_masks import compare_masks

    _require_audits(run_a, run_b)
    return compare_masks(run_a, run_b)


def mask_words(found: pa.Table, run_a: Run) -> list[str]:
    from wherewhen_audit.reports.moved_masks import mask_sentences

    return mask_sentences(found, run_a)


def compare_shortcuts(
    run_a: Run, run_b: Run, page: Path | None = None, *, try_cues: bool = False
) -> ShortcutComparison:
    from wherewhen_audit.queries.compare_shortcuts import compare_shortcuts

    _require_audits(run_a, run_b)
    comparison = compare_shortcuts(run_a, run_b)
    if try_cues and (untested := comparison.with_change("untested")):
        for lacking, giving, column in ((run_b, run_a, "proven_a"), (run_a, run_b, "proven_b")):
            if any(row[column] for row in untested):
                lacking.try_cues_of(giving)
        comparison = compare_shortcuts(run_a, run_b)
    if page:
        from wherewhen_audit.reports.html.comparison_page import comparison_html
        from wherewhen_audit.reports.html.pages import save_page

        save_page(comparison_html(comparison, run_a, run_b), run_b, page)
    return comparison


def comparison_words(found: ShortcutComparison, run_b: Run) -> ComparisonWords:
    from wherewhen_audit.reports.comparison import in_words

    return in_words(found, run_b.folder.location)


def accuracy_words(found: Comparison) -> list[str]:
    from wherewhen_audit.reports import comparison

    return [*comparison.accuracy_sentences(found, []), comparison.basis(found)]


def comparison_harms(
    found: ShortcutComparison, run_a: Run, run_b: Run, most_accuracy_loss: float, allowed_missing_share: float
) -> list[str]:
    """What the gate fails on. With nothing, it raises unless it has seen all."""
    from wherewhen_audit.reports import comparison, gates

    if not (harms := comparison.harms(found, most_accuracy_loss)):
        comparison.require_compared(found, allowed_missing_share)
        gates.require_one_run(run_a)
        require_complete(run_b, allowed_missing_share)
    return harms


def augmented_from_file(
    run: Run, spec: str, cues: Sequence[str] | None, cache: Path | None, form: Mapping[str, Any]
) -> tuple[AugmentedDataset, list[str]]:
    """With the notes on it. `spec` is FILE.py:FACTORY."""
    from wherewhen_audit.pipeline.repair.training_set import built_by

    with warnings.catch_warnings(record=True) as notes:
        augmented = run.augmented(built_by(spec), cues, cache=cache, **form)
    return augmented, [str(note.message) for note in notes]


def write_weights(run: Run, out: Path, cues: Sequence[str] | None, options: dict[str, Any]) -> list[str]:
    """Gives the notes on them."""
    from wherewhen_audit.pipeline.repair.weights import sample_weights
    from wherewhen_audit.storage.atomic import save_output

    if out.exists():
        raise AuditError(f"{out} exists. Give --out a new name.")
    table, notes = sample_weights(run, options.pop("dataset", None), cues, options)
    save_output(out, table.to_csv(index=False, lineterminator="\n").encode())
    return notes


def write_report(
    run: Run, out: Path | None = None, *, examples: int = 20, examples_for: Sequence[str] = (), root: str | None = None
) -> tuple[Report, str]:
    """The report, and where it was written: to `out`, or else into the run."""
    from wherewhen_audit.reports.html.document import build_report
    from wherewhen_audit.reports.html.pages import save_page

    report = build_report(run, examples=examples, examples_for=examples_for, root=root)
    return report, save_page(report.html, run, out)


def require_page_name(out: Path) -> None:
    from wherewhen_audit.reports.html.pages import require_page_name

    require_page_name(out)


def write_figures(run: Run, folder: Path) -> list[Path]:
    from wherewhen_audit.reports.figures.for_papers import write_figures

    return write_figures(run, folder)


def show(run: Run, clip_id: str, out: Path, root: str | None) -> ClipFigure:
    from wherewhen_audit.reports.figures.figure import figure_format
    from wherewhen_audit.reports.figures.stored_clip import stored_figure

    figure_format(out)
    figure = stored_figure(run, clip_id, root)
    figure.write(out)
    return figure


def export(run: Run, file: str, *, overwrite: bool, pictures: bool) -> None:
    from wherewhen_audit.queries.export import export_run

    export_run(run, file, overwrite=overwrite, pictures=pictures)


def table_text(result: pa.Table, output_format: str) -> str:
    from wherewhen_audit.reports.tables import table_text

    return table_text(result, output_format)


def cells(table: str, row: dict[str, Any]) -> dict[str, str]:
    from wherewhen_audit.reports.columns import cells

    return cells(table, row)


def plain_columns(result: pa.Table) -> list[list[Any]]:
    from wherewhen_audit.reports.tables import plain_columns

    return plain_columns(result)


def require_complete(
    run: Run, allowed_missing_share: float, *, verdicts: bool = False, cues: bool = False, decided: bool = False
) -> None:
    """For a gate that has found nothing."""
    from wherewhen_audit.reports import gates

    run.require_whole(allowed_missing_share)
    if verdicts:
        gates.require_judged(run)
    if cues or decided:
        gates.require_cues_tested(run)
    if decided:
        gates.require_decided(run)
    if run.record.kind == "audit":
        gates.require_recognition(run)
    if verdicts or cues or decided:
        gates.require_classes_recognised(run)
