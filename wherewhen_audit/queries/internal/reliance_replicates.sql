-- Appearance reliance, with no block left out (-1) and with each one: the survival of a still, sharp or blurred,
-- unless reversing or shuffling the frames leaves less.
--
-- `averages_frames`: order hardly matters and the stills keep half the margin, so a low reliance may come from having
-- fewer frames to average. It is then no proof of motion.
select head, class_index, left_out, any_value(intact_separability) as intact_separability,
    least(
        max(survival) filter (probe in ('still', 'blurred_still')),
        min(survival) filter (probe in ('reversed', 'shuffled'))
    ) as reliance,
    min(survival) filter (probe in ('reversed', 'shuffled')) >= 0.95
        and bool_or(probe = 'still' and margin >= intact_margin / 2) as averages_frames
from probe_replicates
group by head, class_index, left_out
