"""Do the error rates hold while samples grow, and what does that save? `python -m benchmarks.cue_statistics`

By simulation, with no model. docs/accuracy.md has the method and the figures.
"""

import argparse
import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from testbed.simulated_cues import Planner, judged, played, simulated_cue
from wherewhen_audit.cues.kinds.overlay import Overlay
from wherewhen_audit.cues.rounds import CONTROLLED_FROM, Answers, Sample, StoppingRule, Trial
from wherewhen_audit.schemas.cue_records import MIN_CUE_EFFECT, USUAL_CUE_CLIPS

_CLASSES, _IGNORED_CUES = 12, 36
_EFFECTS = (0.1, 0.2, 0.3, 0.5)  # each of three cues: by removal alone, by adding alone, and both ways
GROWING = partial(StoppingRule(USUAL_CUE_CLIPS, MIN_CUE_EFFECT, _CLASSES).trials_due, Overlay.kind)


def fixed(own_clips: int, other_clips: int, sample: Sample, answers: Answers) -> Iterator[Trial]:
    """It too spares the controls of a cue that changes few answers."""
    sizes = {False: own_clips, True: other_clips}
    sides = [[Trial(clip_id, is_added) for clip_id in sample[is_added][:size]] for is_added, size in sizes.items()]
    yield from (edits := [*sides[0], *sides[1]])
    if all(trial in answers for trial in edits):
        gains = [np.mean([answers[one].edited - answers[one].intact for one in side]) for side in sides]
        if max(-gains[0], gains[1]) >= CONTROLLED_FROM:
            yield from (trial._replace(is_control=True) for trial in edits)


def figures(planner: Planner, runs: int, groups: int, group_clips: int, correlation: float) -> dict[str, float]:
    rng, tables = np.random.default_rng(0), []
    effects = [(0.0, 0.0)] * _IGNORED_CUES + [pair for one in _EFFECTS for pair in ((one, 0), (0, one), (one, one))]
    for run in range(runs):
        cues = [
            simulated_cue(
                rng, {False: own, True: others}, groups, group_clips, correlation, rng.choice([0, 0.01, 0.04])
            )
            for own, others in effects
        ]
        trials = [played(cue, planner) for cue in cues]
        tests = judged(trials)
        truth = [cues[row.cue_id].effects[row.is_added] for row in tests.itertuples()]
        tables.append(tests.assign(run=run, truth=truth, passes=[len(trials[number]) for number in tests.cue_id]))
    tests = pd.concat(tables)
    rules = {"truth": "max", "passed": "any", "is_ruled_out": "all", "passes": "first"}
    cues = tests.groupby(["run", "cue_id"]).agg(rules)
    real, strong, false = tests[tests.truth >= MIN_CUE_EFFECT], cues[cues.truth >= 0.3], cues.passed & (cues.truth == 0)
    return {
        "false discoveries": (false.groupby("run").sum() / cues.passed.groupby("run").sum().clip(lower=1)).mean(),
        "covered": real.truth.between(real.low, real.high).mean(),
        "under the high end": (real.truth <= real.high).mean(),
        "strong, proven": strong.passed.mean(),
        "strong, ruled out": strong.is_ruled_out.mean(),
        "ignored, ruled out": cues.is_ruled_out[cues.truth == 0].mean(),
        "passes a cue": cues.passes.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    cases = itertools.product((4, 7, 30), (0.1, 0.25, 0.6))
    rates = {(groups, alike): figures(GROWING, runs, groups, 6, alike) for groups, alike in cases}
    print(f"By groups of 6 clips, and the correlation within one\n{pd.DataFrame(rates).T.round(3).to_string()}")
    planners = {"growing": GROWING}
    planners |= {
        f"fixed {own} and {others}": partial(fixed, own, others)
        for own, others in ((20, 36), (48, 48), (72, 72), (96, 96))
    }
    costs = {name: figures(planner, runs, 100, 2, 0.25) for name, planner in planners.items()}
    print(f"\nWith 100 groups of 2 clips\n{pd.DataFrame(costs).T.round(3).to_string()}")


if __name__ == "__main__":
    main()
