"""A scan as one self-contained HTML file. Its pictures are in the run, so it needs no video."""

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.html.pages import rendered, subject_of
from wherewhen_audit.reports.scan_summary import SIGNALS, summarise_scan
from wherewhen_audit.schemas.tables import Row

_MOST_PAIRS = 60
_SUSPECTS = """
    from (select class_name, unnest(suspects, recursive := true) from latest_suspects)
    order by share_of_class - share_of_others desc, class_name limit ?
"""


def scan_html(run: StoredRun) -> str:
    summary, leaks = summarise_scan(run), run.sql("from leaks")
    # From the surest to the least sure, so that a reader sees where doubt begins.
    shown = (
        leaks
        if len(leaks) <= _MOST_PAIRS
        else leaks.iloc[[n * (len(leaks) - 1) // (_MOST_PAIRS - 1) for n in range(_MOST_PAIRS)]]
    )
    pairs, conflicts = shown.to_dict("records"), summary.conflicts[:_MOST_PAIRS]
    pictured = {row[name] for row in (*pairs, *conflicts) for name in ("clip_id", "other_clip_id")}
    batches = run.database.snapshot.read("screen", ["clip_id", "thumbnail_jpeg"]) if pictured else ()
    rows = (
        row for batch in batches for row in batch.to_pylist() if row["clip_id"] in pictured and row["thumbnail_jpeg"]
    )
    bias: dict[tuple[str, str], dict[str, Row]] = {}
    for row in summary.bias:
        bias.setdefault((row["head"], row["class_name"]), {})[row["signal"]] = row
    return rendered(
        "scan.html",
        run,
        record=run.record,
        subject=subject_of(run),
        summary=summary,
        pairs=pairs,
        conflicts=conflicts,
        thumbnails={row["clip_id"]: row["thumbnail_jpeg"] for row in rows},
        bias=bias,
        signals={signal: name for signal, name in SIGNALS.items() if any(signal in one for one in bias.values())},
        suspects=run.rows(_SUSPECTS, [_MOST_PAIRS]),
        downloads={"leaks": leaks, "dataset_bias": run.sql("from dataset_bias")},
    )


def scan_findings_html(run: StoredRun) -> str:
    """A fragment for a notebook."""
    return rendered("scan_findings.html", run, summary=summarise_scan(run), record=run.record)
