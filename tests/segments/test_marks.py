"""What is a mark or a repeated frame, and what is only the actor."""

import numpy as np
import pytest

from tests.python.cued_clips import LOGO, dataset, footage, with_logo
from wherewhen_audit.cues.kinds.overlay import Overlay
from wherewhen_audit.cues.kinds.timing import Repeats
from wherewhen_audit.cues.proposing import proposed
from wherewhen_audit.cues.shot import Shot


def found(kind, draw):
    """One cue of each that the folds agree on."""
    shots = [Shot(str(number), group, video) for number, (video, _, group) in enumerate(dataset(draw))]
    return [next(iter(cues.values())) for cues in proposed(shots[1::2], shots[::2], kind.propose_each, kind)]


def test_each_mark_is_a_cue_of_its_own():
    def with_two(frames, rng):
        frames[:, 38:46, 3:11] = LOGO[::-1, :, None]
        return with_logo(frames, rng)

    places = sorted(cue.description.rpartition("the ")[2] for cue in found(Overlay, with_two))
    assert places == ["bottom left", "top right"]


def test_a_mark_in_the_last_frames_is_added_to_just_those():
    def at_the_end(frames, rng):
        with_logo(frames[6:], rng)
        return frames

    [cue], plain = found(Overlay, at_the_end), Shot("", "", dataset(at_the_end)[0][0])
    is_changed = (cue.added_to(plain).edited - plain.video).abs().amax((0, 2, 3)) > 0.1
    assert (cue.description.endswith("in some frames"), is_changed.tolist()) == (True, [False] * 6 + [True] * 2)


def test_a_slow_actor_is_no_mark():
    def creeping(frames, rng):
        for time, left in enumerate([16, 16, 18, 19, 19, 20, 22, 22]):
            frames[time, 3:11, left : left + 8] = 250
        return frames

    assert found(Overlay, creeping) == []


@pytest.mark.parametrize(("is_noise_repeated", "cues"), [(True, 1), (False, 0)])
def test_an_actor_who_pauses_repeats_no_frame(is_noise_repeated, cues):
    def halting(frames, rng):
        noise, held = rng.normal(0, 2.5, footage(0).shape), np.arange(8) // 2 * 2
        return (frames[held] + (noise[held] if is_noise_repeated else noise)).clip(0, 255).astype(np.uint8)

    assert len(found(Repeats, halting)) == cues
