-- Appearance reliance, with no block left out (-1) and with each one: the survival of a still, sharp or blurred,
-- unless reversing or shuffling the frames leaves less.
--
-- `pooled_share` is the share of the margin that stills keep where order hardly matters, and else 0. If it is high, a
-- low reliance may come from having fewer frames to average, and is no proof of motion.
select head, class_index, left_out, any_value(intact_separability) as intact_separability,
    least(
        max(survival) filter (probe in ('still', 'blurred_still')),
        min(survival) filter (probe in ('reversed', 'shuffled'))
    ) as reliance,
    if(
        min(survival) filter (probe in ('reversed', 'shuffled')) >= 0.95,
        coalesce(max(margin / greatest(intact_margin, 0.01)) filter (probe = 'still'), 0),
        0
    ) as pooled_share
from probe_replicates
group by head, class_index, left_out
