-- For each cue and direction: the share of answers that the edit changes, less any that its control changes the same
-- way, and whether it moves the class's lead beyond both the intact clip and the control. Errors are by source group.
--
-- Answers and directions are the same at any scale of the logits. Benjamini and Hochberg's correction runs over both
-- directions of all cues and classes.
with per_group as (
    select cue_id, is_added, count(*) as clips, sum(net) as net, sum(called) as called,
        avg(over_intact) as over_intact, avg(over_control) as over_control
    from cue_gains group by cue_id, is_added, source_group
),
without_group as (
    select *, (sum(net) over test - net) / nullif(sum(clips) over test - clips, 0) as effect_without
    from per_group window test as (partition by cue_id, is_added)
),
per_test as (
    select cue_id, is_added, count(*) as source_groups, sum(clips)::integer as edited_clips,
        sum(called) / sum(clips) as called_intact, sum(net) / sum(clips) as effect,
        floored_error(jackknife_error(var_samp(effect_without), count(*)), count(*)) as standard_error,
        sqrt(count(*)) * avg(over_intact) / greatest(stddev_samp(over_intact), 0.5) as t_over_intact,
        if(count(over_control) > 0, least(
            t_over_intact, sqrt(count(*)) * avg(over_control) / greatest(stddev_samp(over_control), 0.5)
        ), 0) as t
    from without_group group by cue_id, is_added
),
tested as (
    select *, if(source_groups >= min_confirm_groups, t_tail(t, source_groups - 1), null) as p_value
    from per_test cross join thresholds
),
adjusted as (
    select *, adjusted_p(p_value, list(p_value) over ()) as q_value from tested
)
select cue_id, is_added, edited_clips, called_intact, effect, q_value, t_over_intact > 2 as moves_the_lead,
    clamp(effect - t_95(source_groups - 1) * standard_error, -1, 1) as low,
    clamp(effect + t_95(source_groups - 1) * standard_error, -1, 1) as high,
    -- An ignored cue may still move every logit a little, so the answers must change too, and by more than chance.
    coalesce(q_value <= false_discovery_rate and effect >= min_cue_effect and low > 0, false) as passed
from adjusted
