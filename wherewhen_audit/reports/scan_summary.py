"""What a scan found, for the terminal and the report alike."""

from dataclasses import dataclass

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.next_steps import NextStep, after_scan
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import counted, first_few

SIGNALS = {"file_properties": "The file's properties", "scene": "The scene", "one_frame": "One frame"}
_CROWDED_SHARE = 0.2  # of the clips, in one inferred group
_GROUPS = """
    select coalesce(max(group_clips), 0) as largest, count(distinct inferred_group) as groups,
        count(*) filter (not is_compared) as blank_clips,
        (select count(distinct clip_id) from leak_pairs) as leaked_clips
    from inferred_groups
"""


@dataclass(frozen=True)
class ScanSummary:
    coverage: Row
    annotated_clips: int
    counts: Row  # of `_GROUPS`
    failures: list[Row]
    splits: list[Row]  # empty until every planned clip has been tried
    split_pairs: list[Row]
    conflicts: list[Row]
    bias: list[Row]
    suspects: list[Row]
    next_steps: list[NextStep]

    @property
    def leaked_clips(self) -> int:
        return self.counts["leaked_clips"]

    @property
    def headline(self) -> str:
        scanned = self.coverage["screened"]
        if not self.splits:
            return f"This scan is unfinished: {scanned:,} of {self.coverage['planned']:,} clips are scanned"
        part = f"Only {scanned:,} of {self.annotated_clips:,} clips were scanned" * (scanned < self.annotated_clips)
        if not any(row["scanned"] for row in self.split_pairs):
            return f"{part}{'. ' * bool(part)}There are no splits to compare, so no leak was sought"
        if part and not self.leaked_clips:
            return f"{part}. None of them has leaked, but the others may have"
        clips = counted(sum({row["split"]: row["scanned"] for row in self.split_pairs}.values()), "held-out clip")
        others = {row["other_split"] for row in self.split_pairs if row["leaked"]}
        where = "the training split" if others == {"train"} else "another split"
        verb = "has" if self.leaked_clips == 1 else "have"
        return f"{part}{'. ' * bool(part)}{self.leaked_clips:,} of {clips} {verb} a likely relative in {where}"

    @property
    def sentences(self) -> list[str]:
        """The other findings."""
        if not self.splits:
            return []
        scanned, largest = self.coverage["screened"], self.counts["largest"]
        found = [f"{counted(scanned, 'clip')} come from about {counted(self.counts['groups'], 'recording')}."]
        if largest > max(20, _CROWDED_SHARE * scanned):
            found[0] += f" The largest has {largest:,}: where all look alike, recordings run together."
        if blank := self.counts["blank_clips"]:
            found.append(f"{counted(blank, 'clip')} could not be compared, for cards or blank frames.")
        if pairs := len({(row["clip_id"], row["other_clip_id"]) for row in self.conflicts}):
            found.append(f"{counted(pairs, 'pair of copies has', 'pairs of copies have')} different labels.")
        for signal, name in SIGNALS.items():
            if judged := [row for row in self.bias if row["signal"] == signal and row["skill_low"] is not None]:
                told = sorted((row for row in judged if row["gives_away"]), key=lambda row: -row["skill_low"])
                names = f" ({first_few(row['class_name'] for row in told)})" * bool(told)
                verb = "give" if signal == "file_properties" else "gives"
                found.append(
                    f"{name} alone {verb} away {len(told):,} of {counted(len(judged), 'class', 'classes')}{names}."
                )
        return found

    def require_compared(self, allowed_missing_share: float) -> None:
        """For a gate, which must not pass what it has not seen."""
        names = {row["split"] for row in self.splits}
        if "train" not in names or len(names) < 2 or not all(names):
            raise RunStoppedError("--fail-on-leaks needs a split for every clip: train, and at least one other.")
        unseen = self.counts["blank_clips"] + self.annotated_clips - self.coverage["screened"]
        if unseen > allowed_missing_share * self.annotated_clips + 1e-9:
            raise RunStoppedError(
                f"The gate cannot pass this scan: {counted(self.counts['blank_clips'], 'clip')} could not be compared, "
                "for cards or blank frames. The view inferred_groups marks them. Take them out, or state a share with "
                "--allow-missing."
            )


def summarise_scan(run: StoredRun, location: str | None = None) -> ScanSummary:
    """`location` is what the next steps are to call the scan."""
    [coverage], [counts] = run.rows("from coverage"), run.rows(_GROUPS)
    views = ("failures", "split_leaks", "split_pairs", "label_conflicts", "dataset_bias", "suspected_cues")
    failures, splits, pairs, conflicts, bias, suspects = (run.rows(f"from {view}") for view in views)
    annotated = max(run.record.dataset.annotated_clips, coverage["planned"])
    is_partial = not splits or coverage["planned"] < annotated
    steps = after_scan(
        location or run.folder.location,
        is_partial=is_partial,
        has_failures=coverage["failed"] > 0,
        has_leaks=counts["leaked_clips"] > 0,
    )
    return ScanSummary(coverage, annotated, counts, failures, splits, pairs, conflicts, bias, suspects, steps)
