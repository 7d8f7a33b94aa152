"""What a comparison of two runs says, in the words that the terminal and the page both use, and what its gate finds."""

import shlex
from collections import Counter
from dataclasses import dataclass

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.queries.compare import Comparison
from wherewhen_audit.queries.compare_shortcuts import ShortcutComparison
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.schemas.verdicts import MOST_ACCURACY_LOSS
from wherewhen_audit.text import counted, first_few

MEANINGS = {
    "class_lost": "The cue costs less, but the second model no longer recognises the class. That is no repair.",
    "new": "Only the second run proves the cue, and it clearly costs more there.",
    "stronger": "It costs at least 10 points more, and the interval leaves out 0.",
    "untested": "One of the runs has not tried it.",
    "unchanged": "These clips show no clear change.",
    "weaker": "It costs at least 10 points less, and the interval leaves out 0, but it is not ruled out.",
    "gone": "It clearly costs less, the second run rules it out, and the class is still recognised.",
}


@dataclass(frozen=True)
class ComparisonWords:
    accuracy: list[str]  # which leads
    basis: str
    shortcuts: str
    next_step: str
    line_to_copy: str


def in_words(found: ShortcutComparison, second_location: str) -> ComparisonWords:
    counts = Counter(
        change.replace("class_lost", "lost with the class") for change in found.changes["change"].to_pylist()
    )
    listed = ", ".join(f"{count} {change}" for change, count in counts.items())
    return ComparisonWords(
        accuracy_sentences(found.classes, found.swapped_accuracy),
        basis(found.classes),
        f"{counted(len(found.changes), 'shortcut')}: {listed}" if counts else "Neither run proves a shortcut",
        *_next_step(found, shlex.quote(second_location)),
    )


def accuracy_sentences(classes: Comparison, swapped: list[Row]) -> list[str]:
    sentences = []
    for rows, which, unit in ((classes.accuracy, "intact", "clip"), (swapped, "with the cues swapped", "edit")):
        for row in rows:
            what = "Accuracy" if len(classes.accuracy) == 1 else f"Accuracy of {row['head']}s"
            if row["change_low"] is None:
                sentences.append(
                    f"{what}, {which}, cannot be compared on {counted(row['clips'], unit)} of one recording."
                )
                continue
            points = "{:+z.1f} points; 95% interval {:+z.1f} to {:+z.1f}".format(
                *(100 * row[name] for name in ("change", "change_low", "change_high"))
            )
            detail = f"{points}; {counted(row['clips'], unit)}"
            sentences.append(f"{what}, {which}: {row['a']:.1%} before, {row['b']:.1%} after ({detail}).")
    return sentences


def basis(classes: Comparison) -> str:
    shared, (in_a, in_b) = f"Compared on {counted(classes.shared_clips, 'clip')}", classes.labelled_clips
    if in_a == in_b == classes.shared_clips:
        return f"{shared}."
    return f"{shared} that both screened with the same label, of {in_a:,} in A and {in_b:,} in B."


def harms(found: ShortcutComparison, most_accuracy_loss: float) -> list[str]:
    """What the gate fails on."""
    sentences = [
        f"{row['head'].capitalize()} accuracy fell by {-100 * row['change']:.1f} points, and --max-accuracy-loss "
        f"allows {100 * most_accuracy_loss:g}."
        for row in found.classes.accuracy
        if -row["change"] > most_accuracy_loss + 1e-9
    ]
    repaired = {(row["head"], row["class_name"]) for row in found.changes.to_pylist() if row["proven_a"]}
    emptied = [
        row
        for row in found.classes.worse_classes
        if row["accuracy_b"] == 0
        and ((row["accuracy_change_high"] or 0) < 0 or (row["head"], row["class_name"]) in repaired)
    ]
    groups = {
        "No longer recognised": [row["class_name"] for row in (*found.with_change("class_lost"), *emptied)],
        "New or stronger": [row["cue_id"] for row in found.with_change("new", "stronger")],
        "Proven in the second run, and not tried in the first": [
            row["cue_id"] for row in found.with_change("untested") if row["proven_b"]
        ],
    }
    return sentences + [f"{title}: {', '.join(dict.fromkeys(names))}." for title, names in groups.items() if names]


def require_compared(found: ShortcutComparison, allowed_missing_share: float) -> None:
    """For a gate, which must not pass what it has not seen."""
    if untested := [row["cue_id"] for row in found.with_change("untested")]:
        raise RunStoppedError(
            f"The second run has not tested {first_few(untested)} Give --try-cues, or repeat it with --cues-from."
        )
    if found.unsearched:
        raise RunStoppedError(
            f"The second run has not looked for new cues in {first_few(found.unsearched)} "
            "Finish it, without --skip-cues."
        )
    if found.classes.shared_clips < (1 - allowed_missing_share) * found.classes.labelled_clips[0] - 1e-9:
        raise RunStoppedError(
            f"{basis(found.classes)} Audit both models on the same clips, or state a share with --allow-missing."
        )


def _next_step(found: ShortcutComparison, second: str) -> tuple[str, str]:
    if 2 * found.classes.shared_clips < min(found.classes.labelled_clips):
        return "The runs share few clips. Audit both models on the same ones.", ""
    if found.with_change("untested"):
        return "Audit each model again with --cues-from the other run, which --try-cues does for runs of files.", ""
    if lost := found.with_change("class_lost"):
        names = first_few(dict.fromkeys(row["class_name"] for row in lost))
        return f"Without the cue, the model has little to know {names} by. Lower strength=, or add varied clips.", ""
    if any(-row["change"] > MOST_ACCURACY_LOSS for row in found.classes.accuracy):
        return "The repair has cost accuracy. Look at its preview, and train again with a lower strength=.", ""
    if found.with_change("new", "stronger"):
        return "A shortcut has grown. Train on with the second run's cues too.", ""
    if found.unsearched:
        return "Audit the second model without --skip-cues, since another shortcut may have taken over.", ""
    if found.with_change("unchanged", "weaker"):
        return "To weaken what is left, train for longer, or with a higher strength=.", ""
    return "Check what is still undecided.", f"wherewhen-audit report {second} --fail-unless-ruled-out"
