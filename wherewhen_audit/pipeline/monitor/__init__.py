"""The proven cues of a run, watched in any later model."""
