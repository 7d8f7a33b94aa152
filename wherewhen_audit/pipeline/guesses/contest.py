"""Whether a rival's answers are far better than those of the set-up that was assumed."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from scipy import stats

LEAST_GAIN = 0.15  # of the clips
_GAIN_P, _CHANCE_P = 0.02, 0.002

Labels = Sequence[Collection[int]]  # each clip's classes, as outputs of the model


@dataclass(frozen=True)
class Contest:
    labels: Labels
    own: Sequence[int]  # each clip's answer
    rival: Sequence[int | None]

    def __str__(self) -> str:
        theirs, ours = (sum(self.right(answers)) for answers in (self.rival, self.own))
        return f"gets {theirs:,} of {len(self.own):,} clips right, against {ours:,}"

    def right(self, answers: Sequence[int | None]) -> list[bool]:
        return [answer in labels for answer, labels in zip(answers, self.labels, strict=True)]

    @property
    def gain(self) -> float:
        return (sum(self.right(self.rival)) - sum(self.right(self.own))) / max(1, len(self.own))

    @property
    def gain_p_value(self) -> float:
        """Of a sign test."""
        pairs = Counter(zip(self.right(self.own), self.right(self.rival), strict=True))
        gains, losses = pairs[False, True], pairs[True, False]
        return stats.binomtest(gains, gains + losses, alternative="greater").pvalue if gains else 1.0

    def is_lost(self, least_gain: float = LEAST_GAIN) -> bool:
        """The rival must beat chance too: against a model that is always wrong, any change looks good."""
        if self.gain < least_gain:
            return False
        clips = len(self.own)
        # What the rival would score if it ignored the clips, but gave the same answers as often.
        answers = Counter(self.rival)
        chance = sum(answers[label] for labels in self.labels for label in labels) / clips**2
        return bool(
            self.gain_p_value < _GAIN_P
            and stats.binomtest(sum(self.right(self.rival)), clips, chance, "greater").pvalue < _CHANCE_P
        )

    def where_they_differ(self) -> "Contest":
        kept = [row for row in zip(self.labels, self.own, self.rival, strict=True) if row[1] != row[2]]
        return Contest([row[0] for row in kept], [row[1] for row in kept], [row[2] for row in kept])
