"""Where the masks moved between two runs, in words."""

import shlex

import pyarrow as pa

from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.model_card import leading_head
from wherewhen_audit.text import counted

_MOST_NAMED = 10
_LEFT_OUT = {"other_answer": "with another answer", "uninformative": "uninformative", "other_crop": "of another crop"}


def mask_sentences(changes: pa.Table, first: StoredRun) -> list[str]:
    """From the table of `compare_masks`, for two runs that have masks."""
    if not len(changes):
        remedy = f"Repeat the second run's command with --mask-clips {shlex.quote(first.folder.location)}."
        return [f"The runs have explained no clip in common. {remedy}"]
    head = leading_head(changes["head"].unique().to_pylist())
    rows = [row for row in changes.to_pylist() if row["head"] == head]
    total = {name: sum(row[name] for row in rows) for name in ("clips", "compared", *_LEFT_OUT)}
    left_out = ", ".join(f"{total[name]:,} {words}" for name, words in _LEFT_OUT.items() if total[name])
    basis = f"Both runs explained {counted(total['clips'], 'clip')}" + f", less those left out: {left_out}" * bool(
        left_out
    )
    sentences = [f"{basis}."]
    if alike := [row for row in rows if row["likeness"] is not None]:
        likeness = sum(row["likeness"] * row["compared"] for row in alike) / sum(row["compared"] for row in alike)
        sentences[0] += f" Their masks have a mean likeness of {likeness:.2f}, where 1 is the same place."
    if moved := [f"{row['class_name']} ({row['moved']})" for row in rows if row["moved"]]:
        more = f", and {len(moved) - _MOST_NAMED:,} more" * (len(moved) > _MOST_NAMED)
        sentences.append(f"The masks moved in {'; '.join(moved[:_MOST_NAMED])}{more}.")
    elif total["compared"]:
        sentences.append("No class has a shift that its source groups agree on. A low likeness shows other changes.")
    return sentences
