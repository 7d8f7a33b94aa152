"""What a run's proven cues are put to, with no model: sample weights, and a challenge set."""
