"""Networks whose truth follows from how they are built, screened with the real probes."""

from testbed.control_networks import PLAIN_CONTRAST, frame_average_verdicts, random_weight_verdicts


def test_a_network_that_averages_frames_has_no_motion_class():
    assert set(frame_average_verdicts(classes=24, seed=0, contrast=PLAIN_CONTRAST)) == {"appearance"}
    assert "motion" not in frame_average_verdicts(classes=24, seed=0)


def test_a_network_with_random_weights_has_no_flagged_class():
    for seed in range(3):
        assert set(random_weight_verdicts(classes=12, seed=seed)) == {"not_learned"}
