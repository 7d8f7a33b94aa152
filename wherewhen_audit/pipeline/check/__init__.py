"""The preflight of a run, on a few clips."""
