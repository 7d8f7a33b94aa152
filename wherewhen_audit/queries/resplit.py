"""A scan's clips dealt into new splits, with no inferred group in two of them, and each class in its due shares."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import pandas as pd

from wherewhen_audit.datasets.clips import TRAINING_SPLIT
from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import counted, first_few

_DEFAULT_SHARES = {TRAINING_SPLIT: 0.8, "test": 0.2}
_LEAST_OF_DUE = 2 / 3  # below this share of its due size, or above its inverse, a split is lopsided
_CLIPS = "from stored_plan join (select clip_id, inferred_group from inferred_groups) using (clip_id) order by clip_id"


def resplit(run: StoredRun) -> tuple[pd.DataFrame, list[str]]:
    """A manifest, and what is amiss with it.

    The splits keep their sizes, as far as groups allow. Failed and unlabelled clips are left out.
    """
    clips = run.rows(_CLIPS)
    [coverage] = run.rows("from coverage")
    if not clips or coverage["screened"] + coverage["failed"] < run.record.dataset.annotated_clips:
        raise AuditError(f"{run.folder.location} is not a whole scan. Run `wherewhen-audit scan`, without --limit.")
    if ranged := next(
        (clip for clip in clips if clip["first_frame"] is not None and clip["stop_seconds"] is None), None
    ):
        raise AuditError(
            f"The clip {ranged['clip_id']} is a range of frames, which a manifest cannot hold. Split your own list by "
            "the view inferred_groups."
        )
    clips = [clip for clip in clips if clip["labels"]] or clips
    sizes = Counter(clip["metadata"]["split"] for clip in clips if clip["metadata"]["split"])
    shares = {name: size / sizes.total() for name, size in sizes.items()} if len(sizes) > 1 else _DEFAULT_SHARES
    classes: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in clips:
        labels = clip["labels"]
        classes[clip["inferred_group"]][labels.get("verb") or labels.get("action", "")] += 1
    splits = dealt(classes, shares)
    manifest = pd.DataFrame(_manifest_row(clip, splits[clip["inferred_group"]]) for clip in clips)
    return manifest.dropna(axis=1, how="all"), _doubts(classes, splits, shares)


def _doubts(classes: Mapping[str, Counter[str]], splits: Mapping[str, str], shares: Mapping[str, float]) -> list[str]:
    """An empty split is refused."""
    filled = {split: Counter[str]() for split in shares}
    for group, own in classes.items():
        filled[splits[group]].update(own)
    totals, largest = sum(filled.values(), Counter[str]()), max(classes, key=lambda group: classes[group].total())
    cause = (
        f"The {totals.total():,} clips are in {counted(len(classes), 'group')}, and the largest, {largest}, has "
        f"{classes[largest].total():,}. If those are not one recording or person, annotate finer groups, or "
        "split by hand"
    )
    if empty := [split for split, own in filled.items() if not own]:
        raise AuditError(
            f"No split without a leak leaves a clip for {' or '.join(empty)}, so nothing is written. {cause}."
        )
    doubts = [
        f"{split} has {own.total() / totals.total():.0%} of the clips, and should have {shares[split]:.0%}. {cause}."
        for split, own in filled.items()
        if not _LEAST_OF_DUE <= own.total() / (shares[split] * totals.total()) <= 1 / _LEAST_OF_DUE
    ]
    return doubts + [
        f"{split} has no clip of {counted(len(lacking), 'class', 'classes')} ({first_few(lacking)})."
        for split, own in filled.items()
        if (lacking := sorted(totals.keys() - own.keys()))
    ]


def dealt(classes_by_group: Mapping[str, Counter[str]], shares: Mapping[str, float]) -> dict[str, str]:
    """Each group, the largest first, goes where its classes, and all clips, are furthest behind their due so far.

    The second part carries over what a small class is owed, so that many small classes still fill every split.
    """
    filled = {split: Counter[str | None]() for split in shares}
    so_far, splits = Counter[str | None](), {}
    for group, classes in sorted(classes_by_group.items(), key=lambda item: (-item[1].total(), min(item[1]))):
        counts: dict[str | None, int] = {None: classes.total()}
        counts.update(classes.items())
        so_far.update(counts)
        owed = {
            split: sum(count * (share * so_far[name] - filled[split][name]) for name, count in counts.items())
            for split, share in shares.items()
        }
        splits[group] = max(owed, key=owed.__getitem__)
        filled[splits[group]].update(counts)
    return splits


def _manifest_row(clip: Row, split: str) -> Row:
    labels = {"label" if head == "action" else head: name for head, name in clip["labels"].items()}
    segment = {"start": clip["start_seconds"], "stop": clip["stop_seconds"], "fps": clip["frames_per_second"]}
    own = {
        "clip_id": clip["clip_id"],
        "path": clip["path"],
        **labels,
        "split": split,
        "group": clip["inferred_group"],
        **segment,
    }
    return own | {name: value for name, value in clip["metadata"].items() if name not in own}
