"""Cues whose true effects are known, as answers alone, put through the product's stopping rule and its SQL."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd

from wherewhen_audit.cues.rounds import Answer, Answers, Sample, Trial
from wherewhen_audit.queries.cue_effects import effect_tables
from wherewhen_audit.queries.library import read_sql
from wherewhen_audit.queries.thresholds import Thresholds

Planner = Callable[[Sample, Answers], Iterable[Trial]]
_CALLED = {False: 0.8, True: 0.1}  # the share of clips that are called the class when intact, by `is_added`


@dataclass(frozen=True)
class SimulatedCue:
    effects: dict[bool, float]  # by `is_added`
    sample: Sample
    answers: dict[Trial, Answer]


def simulated_cue(
    rng: np.random.Generator,
    effects: dict[bool, float],
    groups: int,
    group_clips: int,
    correlation: float,
    churn: float,
) -> SimulatedCue:
    """Any edit, the control too, turns about `churn` of the answers each way. A group's clips tend to act alike."""

    def alike() -> np.ndarray:
        """Uniform draws. Whatever follows from one has that correlation within a group."""
        own, shared = rng.random((2, group_clips, groups))
        return np.where(rng.random(own.shape) < correlation**0.5, shared[0], own).flatten()

    sample, answers = {}, {}
    for is_added, effect in effects.items():
        can_change = _CALLED[is_added] if not is_added else 1 - _CALLED[is_added]
        place = alike()  # below `can_change`, the cue could change the clip's answer
        intact = (place < can_change) != is_added
        sample[is_added] = [f"{is_added} {number}" for number in range(len(place))]
        for is_control in (False, True):
            moved = 0 if is_control else effect
            is_stirred = alike() < churn / np.where(place < can_change, can_change - moved, 1 - can_change)
            after = np.where(place < moved, is_added, intact ^ is_stirred)
            for number, clip_id in enumerate(sample[is_added]):
                called = bool(intact[number]), bool(after[number])
                answers[Trial(clip_id, is_added, is_control)] = Answer(str(number % groups), *called)
    return SimulatedCue(effects, sample, answers)


def played(cue: SimulatedCue, planner: Planner) -> dict[Trial, Answer]:
    """The trials that it asks for, round by round."""
    known: dict[Trial, Answer] = {}
    while new := [trial for trial in planner(cue.sample, known) if trial not in known]:
        known |= {trial: cue.answers[trial] for trial in new}
    return known


def judged(trials: list[dict[Trial, Answer]]) -> pd.DataFrame:
    """The view `cue_tests` of one run with these cues. A `cue_id` is a place in the list."""
    rows = [
        (str(number), trial.clip_id, trial.is_added, *answer, control and control.edited)
        for number, known in enumerate(trials)
        for trial, answer in known.items()
        if not trial.is_control
        for control in [known.get(trial._replace(is_control=True))]
    ]
    columns = ["cue_id", "clip_id", "is_added", "source_group", "intact_lead", "edited_lead", "control_lead"]
    answers = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[4:], float))
    answers = answers.assign(donor_clip_id="", draw=0)
    with duckdb.connect() as connection:
        connection.execute(read_sql("macros"))
        connection.register("cue_trials", answers)
        connection.register("thresholds", pd.DataFrame([Thresholds().model_dump()]))
        kind = "true as removal_proves, false as control_is_baseline"
        connection.execute(f"create table tried_cues as select distinct cue_id, {kind} from cue_trials")
        connection.register("cue_effects", effect_tables(connection)["cue_effects"])
        return connection.execute(read_sql("internal/cue_tests")).df().astype({"cue_id": int})
