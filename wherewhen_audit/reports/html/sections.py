"""The report's classes, and which of them get example clips."""

from collections.abc import Sequence
from difflib import get_close_matches

from wherewhen_audit.errors import AuditError
from wherewhen_audit.reports.html.query_tables import Row, Table

_DETAILS = ("causes", "confirmations", "probes", "nouns", "sources", "timing", "curves", "examples")
_WHOLE_FRAME_CAUSES = ("coarse_context", "source")  # a mask may well not show them


def class_sections(tables: dict[str, Table]) -> list[Row]:
    """Each class's verdict and its rows of the other tables, from the class that matters most.

    Anchors are numbered, since a name may hold anything.
    """
    whole_frame = {key for key, [row] in tables["causes"].by_class.items() if row["cause"] in _WHOLE_FRAME_CAUSES}
    return [
        verdict
        | {name: tables[name].by_class.get((verdict["head"], verdict["class_name"]), []) for name in _DETAILS}
        | {"anchor": f"class-{position}", "whole_frame_cause": (verdict["head"], verdict["class_name"]) in whole_frame}
        for position, verdict in enumerate(tables["verdicts"].rows, start=1)
    ]


def unlabelled_sections(tables: dict[str, Table]) -> list[Row]:
    """The predicted classes of a run with no labels."""
    return [
        row | {"examples": [row | {"role": "most confident"}], "anchor": f"class-{position}"}
        for position, row in enumerate(tables["unlabelled"].rows, start=1)
    ]


def choose_illustrated(sections: list[Row], count: int, names: Sequence[str]) -> list[Row]:
    """The classes named as `CLASS` or `HEAD:CLASS`, or else the first `count` that have an example."""
    if not names:
        return [section for section in sections if section["examples"]][:count]
    chosen = {section["anchor"] for name in names for section in _named(sections, name)}
    return [section for section in sections if section["anchor"] in chosen]


def _named(sections: list[Row], name: str) -> list[Row]:
    for fold in (str, str.casefold):
        found = [s for s in sections if fold(name) in (fold(s["class_name"]), fold(f"{s['head']}:{s['class_name']}"))]
        if found:
            return found
    near = get_close_matches(name, [section["class_name"] for section in sections], n=1)
    hint = f"Did you mean {near[0]!r}?" if near else "The view class_verdicts lists the names."
    raise AuditError(f"--examples-for {name!r}: the run has no clip of such a class. {hint}")
