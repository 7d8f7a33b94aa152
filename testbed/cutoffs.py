"""The fairest threshold for a rule that the verdicts are compared with."""

import numpy as np
import pandas as pd


def best_cutoff(scores: pd.Series, true_shortcut: pd.Series) -> float:
    """The cutoff at which `scores >= cutoff` finds the most shortcuts for the fewest false alarms, in hindsight."""

    def gain(cutoff: float) -> float:
        return (scores >= cutoff)[true_shortcut].mean() - (scores >= cutoff)[~true_shortcut].mean()

    return max(np.unique(scores.dropna()), key=gain)
