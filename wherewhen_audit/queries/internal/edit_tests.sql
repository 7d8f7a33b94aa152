-- For each class and edit, a one-sided t test of the effect beyond the control, on the means of source groups.
-- Benjamini and Hochberg's correction runs over both edits of all the head's tested classes.
with effects as (
    select head, label as class_name, source_group, unnest(['erase', 'paste']) as edit,
        unnest([erase_effect, paste_effect]) as effect
    from clip_edits where correct
),
per_group as (
    select head, class_name, edit, source_group, avg(effect) as group_effect
    from effects where isfinite(effect) group by all
),
per_class as (
    select head, class_name, edit, count(*) as source_groups, avg(group_effect) as effect,
        -- A few groups that happen to agree do not make an effect exact.
        if(source_groups >= 2, greatest(stddev_samp(group_effect), 0.02) / sqrt(source_groups), null) as standard_error
    from per_group group by head, class_name, edit
),
tested as (
    select *, case
        when source_groups >= min_confirm_groups then t_tail(effect / standard_error, source_groups - 1)
    end as p_value
    from per_class cross join thresholds
),
adjusted as (
    select *, adjusted_p(p_value, list(p_value) over (partition by head)) as q_value from tested
)
select head, class_name, edit, effect,
    clamp(effect - t_95(source_groups - 1) * standard_error, -1, 1) as low,
    clamp(effect + t_95(source_groups - 1) * standard_error, -1, 1) as high,
    case when q_value is not null then q_value <= false_discovery_rate and effect >= min_edit_effect end as passed
from adjusted
