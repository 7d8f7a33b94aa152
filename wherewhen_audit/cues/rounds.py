"""Which trials a cue calls for, given the answers so far. It goes onto other classes' clips, and off its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

FIRST_OWN_CLIPS, FIRST_OTHER_CLIPS = 8, 12  # a cue that changes none of these answers, and comes near none, stops here
CONTROLLED_FROM = 0.1  # a cue that changes a smaller share of the answers gets no control, and so no proof
_NEAR = 0.5  # of the way from the intact clip's lead to another answer


class Trial(NamedTuple):
    clip_id: str
    is_added: bool  # to a clip of another class, or else removed from one of its own
    is_control: bool = False


class Leads(NamedTuple):
    """The class's logit less its best rival's. Above 0, a clip is called that class. NaN if the trial failed."""

    intact: float
    edited: float

    def gain(self, is_added: bool) -> int:
        """1 if the answer moved as it would if the class rested on the cue, and -1 if it moved the other way."""
        return ((self.edited > 0) - (self.intact > 0)) * (1 if is_added else -1)

    def came_near(self, is_added: bool) -> bool:
        sign = 1 if is_added else -1
        return sign * self.intact <= 0 < sign * (self.edited - _NEAR * self.intact)


Answers = Mapping[Trial, Leads | None]  # None for a clip that cannot be edited, and so is left out


def trials_due(sample: Sequence[Trial], answers: Answers, *, stops_early: bool) -> Iterator[Trial]:
    """Answered or not. Once all are answered, the cue is settled. `sample` has the clips that it may meet, in turn."""
    goes_on, is_answered = not stops_early, True
    for is_added, first_count in ((True, FIRST_OTHER_CLIPS), (False, FIRST_OWN_CLIPS)):
        side = [trial for trial in sample if trial.is_added == is_added]
        editable = [trial for trial in side if answers.get(trial, ()) is not None]
        goes_on |= any(leads.came_near(is_added) for one in editable[:first_count] if (leads := answers.get(one)))
        due = editable if goes_on else editable[:first_count]
        yield from due
        is_answered &= all(trial in answers for trial in due)
        gain = sum(leads.gain(is_added) for trial in due if (leads := answers.get(trial)))
        if is_answered and gain >= CONTROLLED_FROM * len(due):
            yield from (trial._replace(is_control=True) for trial in due)
