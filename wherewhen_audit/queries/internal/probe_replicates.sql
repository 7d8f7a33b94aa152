-- Separability under each probe, and the share of it that survives, with no block left out (-1) and with each one.
--
-- Ranks saturate: a cue that barely moves the score can still order the clips perfectly. So survival is capped by the
-- margin, which counts in full from 60% of the intact margin, or from 5 on the standard scale if that is less.
with separated as (
    select *, chance_precision(clips, clips + other_clips) as chance,
        above_chance(average_precision, chance) as separability
    from class_replicates
    where clips > 0 and other_clips > 0
),
intact as (
    select head, class_index, left_out,
        max(separability) filter (probe = 'intact') as intact_separability,
        max(margin) filter (probe = 'intact') as intact_margin
    from separated group by head, class_index, left_out
)
select *,
    least(separability / greatest(intact_separability, 0.01), margin / clamp(0.6 * intact_margin, 0.01, 5)) as survival
from separated join intact using (head, class_index, left_out)
