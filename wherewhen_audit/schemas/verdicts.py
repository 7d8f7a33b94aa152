"""The verdicts that a class can get, from the one that matters most."""

VERDICTS = ("appearance", "mixed", "inconclusive", "motion", "not_learned", "no_scores", "too_few_clips")
MOST_ACCURACY_LOSS = 0.05  # that the gate of `compare` allows by default
