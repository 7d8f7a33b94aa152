"""How each table reads: the terminal, the pages and LaTeX all take their cells from here."""

import string
from collections.abc import Mapping, Sequence
from typing import Any

from wherewhen_audit.schemas.tables import Row

NOTHING = "\N{EN DASH}"


def _bounded(name: str, bounds: str, spec: str) -> str:
    return f"{{{name}:{spec}}}| ({{{bounds}_low:{spec}}} to {{{bounds}_high:{spec}}})"


_CLASS = {"Class": "{class_name}"}
# By table, each heading and its cell. A cell's parts are divided by |, and a part is left out if it lacks a value.
# !w writes a value as words, !p a share as points, and !q a probability that must not read as 0.
COLUMNS: dict[str, dict[str, str]] = {
    "classes": _CLASS
    | {
        "Finding": "{finding}",
        "Rests on": "{rests_on}",
        "Ruled out": "{ruled_out}",
        "Undecided": "{undecided}",
        "Accuracy": "{accuracy:.0%}",
        "Clips": "{clips:,}",
    },
    "verdicts": _CLASS
    | {"Verdict": "{verdict!w}", "Without motion": _bounded("appearance_reliance", "reliance", ".2f")}
    | {"Clips": "{clips:,}", "Source groups": "{source_groups:,}"},
    "shortcuts": _CLASS
    | {
        "Cue": "{description}",
        "Proven": "{proven!w}|: {why_not_proven!w}",
        "Recall lost": _bounded("recall_lost", "recall_lost", "z.2f"),
        "Others captured": _bounded("others_captured", "others_captured", "z.2f"),
        "q-value": "{q_value!q}",
    },
    "cue_outcomes": _CLASS
    | {"Cue": "{kind}", "Outcome": "{outcome!w}", "Upper bound": "{effect_high:z.2f}"}
    | {"Clips": "{clips:,}", "Source groups": "{source_groups:,}"},
    "error_shares": _CLASS
    | {"Cue": "{description}", "Share of all errors": "{share:.0%} of {errors:,}"}
    | {"Put right": "{explained} of {tried} tried", "By the control alone": "{by_control_alone}"},
    "probes": _CLASS
    | {"Clip": "{probe!w}", "Average precision": "{average_precision:.2f}", "Chance": "{chance:.2f}"}
    | {"Correct": "{recall:.0%}"},
    "shares": _CLASS
    | {"Region": "{region}", "Share": _bounded("share", "share", ".2f"), "Chance": "{area:.2f}", "Masks": "{clips:,}"},
    "accuracy": {"Label": "{head}", "Clips": "{clips:,}", "Classes": "{classes:,}"}
    | {"Top-1": "{accuracy:.1%}", "Class mean": "{mean_class_accuracy:.1%}"},
    "split_pairs": {"Split": "{split}", "Compared with": "{other_split}", "Scanned": "{scanned:,}"}
    | {"Leaked": "{leaked:,}", "Of those, copies": "{copies:,}"},
    "dataset_bias": _CLASS
    | {"Signal": "{signal!w}", "Skill": _bounded("skill", "skill", "z.2f"), "Most telling property": "{file_property}"},
    "suspected_cues": _CLASS
    | {"Cue": "{description}", "Its clips": "{share_of_class:.0%}", "Other clips": "{share_of_others:.0%}"},
    "changes": _CLASS
    | {
        "Cue": "{description}",
        "Now": "{change!w}",
        "Change in cost": "{effect_change!p} points| ({effect_change_low!p} to {effect_change_high!p})",
        "Change in accuracy": "{accuracy_change!p} points| ({accuracy_change_low!p} to {accuracy_change_high!p})",
    },
}


class _Cells(string.Formatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion == "w":
            return ("no", "yes")[value] if isinstance(value, bool) else value.replace("_", " ")
        if conversion == "q":
            return "under 0.001" if value < 0.001 else f"{value:.3f}"
        return f"{100 * value:+z.0f}" if conversion == "p" else value

    def cell(self, pattern: str, row: Row) -> str:
        parts = [one for one in pattern.split("|") if all(row[name] is not None for name in self.names(one))]
        return "".join(self.vformat(part, (), row) for part in parts) or NOTHING

    def names(self, pattern: str) -> list[str]:
        return [name for _, name, _, _ in self.parse(pattern) if name]


def cells(table: str, row: Row) -> dict[str, str]:
    """By heading."""
    return {heading: _Cells().cell(pattern, row) for heading, pattern in COLUMNS[table].items()}


def all_cells(table: str, rows: Sequence[Row]) -> Mapping[str, list[str]]:
    """By heading. Where the rows are of several heads, each class is named with its own."""
    has_heads = "Class" in COLUMNS[table] and len({row["head"] for row in rows}) > 1
    named = (row | {"class_name": f"{row['class_name']} ({row['head']})"} if has_heads else row for row in rows)
    found = [cells(table, row) for row in named]
    return {heading: [row[heading] for row in found] for heading in COLUMNS[table]}
