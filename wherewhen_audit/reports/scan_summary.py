"""What a scan found, for the terminal and the report alike."""

from dataclasses import dataclass

from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.text import counted, first_few

SIGNALS = {"file_properties": "the file's properties", "scene": "the scene", "one_frame": "one frame"}
_CROWDED_SHARE = 0.2  # of the clips, in one inferred group


@dataclass(frozen=True)
class ScanSummary:
    coverage: Row
    failures: list[Row]
    splits: list[Row]  # empty until every clip has been tried
    largest_group_clips: int
    group_count: int
    conflicts: list[Row]
    bias: list[Row]
    suspects: list[Row]

    @property
    def held_out(self) -> list[Row]:
        """The splits that could be compared with a training split."""
        has_training = any(row["split"] == "train" for row in self.splits)
        return [row for row in self.splits if has_training and row["leaked"] is not None]

    @property
    def leaked_clips(self) -> int:
        return sum(row["leaked"] for row in self.held_out)

    @property
    def headline(self) -> str:
        if not self.splits:
            return "This scan is unfinished: {screened:,} of {planned:,} clips are scanned".format(**self.coverage)
        if not self.held_out:
            return "No splits to compare, so no leak was sought"
        clips = counted(sum(row["scanned"] for row in self.held_out), "held-out clip")
        verb = "has" if self.leaked_clips == 1 else "have"
        return f"{self.leaked_clips:,} of {clips} {verb} a likely relative in the training split"

    @property
    def groups_in_words(self) -> str:
        words = (
            f"{counted(self.coverage['screened'], 'clip')} come from about {counted(self.group_count, 'recording')}."
        )
        if self.largest_group_clips > max(20, _CROWDED_SHARE * self.coverage["screened"]):
            words += f" The largest has {self.largest_group_clips:,}: where all look alike, recordings run together."
        return words

    @property
    def bias_in_words(self) -> list[str]:
        lines = []
        for signal, name in SIGNALS.items():
            if judged := [row for row in self.bias if row["signal"] == signal and row["skill_low"] is not None]:
                told = sorted((row for row in judged if row["skill_low"] > 0), key=lambda row: -row["skill_low"])
                best = f": {first_few(row['class_name'] for row in told)}" if told else ""
                classes = counted(len(judged), "class", "classes")
                lines.append(f"From {name} alone, {len(told):,} of {classes} can be told better than by chance{best}")
        return lines

    def require_splits(self) -> None:
        """For a gate, which must not pass what it has not seen."""
        if not self.held_out or any(not row["split"] for row in self.splits):
            raise RunStoppedError("--fail-on-leaks needs a split for every clip: train, and at least one other.")


def summarise_scan(run: StoredRun) -> ScanSummary:
    [groups] = run.rows("select coalesce(max(group_clips), 0), count(distinct inferred_group) from inferred_groups")
    found = (run.rows(f"from {view}") for view in ("label_conflicts", "dataset_bias", "suspected_cues"))
    largest, count = groups.values()
    [coverage] = run.rows("from coverage")
    return ScanSummary(coverage, run.rows("from failures"), run.rows("from split_leaks"), largest, count, *found)
