"""The report's classes, and which of them get example clips."""

from collections.abc import Sequence

from wherewhen_audit.queries.class_lookup import find_classes
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.html.query_tables import Table, read_tables
from wherewhen_audit.schemas.tables import Row

USUAL_ILLUSTRATED = 20  # classes
_DETAILS = (
    *("cue_outcomes", "shortcuts", "probes", "nouns", "sources"),
    *("masks", "shares", "timing", "curves", "examples"),
)


def class_sections(tables: dict[str, Table]) -> list[Row]:
    """Each class's finding and its rows of the other tables, from the class that matters most.

    Anchors are numbered, since a name may hold anything.
    """
    return [
        row
        | {name: tables[name].by_class.get((row["head"], row["class_name"]), []) for name in _DETAILS if name in tables}
        | {"anchor": f"class-{position}"}
        for position, row in enumerate(tables["classes"].rows, start=1)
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
    by_class = {(section["head"], section["class_name"]): section for section in sections}
    chosen = find_classes(names, by_class, "--examples-for", "the run has no clip of such a class")
    return [section for key, section in by_class.items() if key in chosen]


def example_clip_ids(run: StoredRun) -> list[str]:
    """Those that the report shows by default."""
    tables = read_tables(run, ["classes", "examples", "unlabelled"])
    illustrated = choose_illustrated(class_sections(tables) or unlabelled_sections(tables), USUAL_ILLUSTRATED, ())
    return [example["clip_id"] for section in illustrated for example in section["examples"]]
