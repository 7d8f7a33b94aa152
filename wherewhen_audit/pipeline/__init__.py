"""The driver and its Ray workers: plan, decode, run the model, commit, resume."""
