"""A stored run as one self-contained HTML file."""

from wherewhen_audit.queries.run import Run

REPORT_NAME = "report.html"


def build_report(run: Run) -> str:
    return '<!doctype html><meta charset="utf-8">' + run.sql("from class_verdicts").to_html()
