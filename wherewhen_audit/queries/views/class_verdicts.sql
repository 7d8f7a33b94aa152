-- One row per head and labelled class: whether the model recognises it by appearance or by motion.
with measured as (
    select *, case
        when clips < min_clips or source_groups < min_groups or standard_error is null then 'too_few_clips'
        when kappa < min_learned or intact_separability < min_learned
            or intact_separability < t_95(degrees) * separability_error then 'not_learned'
    end as unjudged
    from class_sizes
    left join class_reliance using (head, class_index)
    left join (from class_recalls where probe = 'intact') using (head, class_index)
    cross join thresholds
),
tested as (
    select *, if(unjudged is null, t_tail((reliance - (appearance_at + motion_at) / 2) / standard_error, degrees), null) as p_value
    from measured
),
scaled as (
    select *, p_value * count(p_value) over (partition by head) / row_number() over (partition by head order by p_value) as scaled
    from tested
),
judged as (
    select *, if(unjudged is null, min(scaled) over (partition by head order by p_value desc), null) as q_value,
        reliance - t_95(degrees) * standard_error as low, reliance + t_95(degrees) * standard_error as high,
        (head, class_name) in (select (head, class_name) from excused_classes) as excused
    from scaled
)
select head, class_name, clips, source_groups,
    case
        when unjudged is not null then unjudged
        when reliance >= appearance_at and q_value <= false_discovery_rate then 'appearance'
        when reliance <= motion_at and high < appearance_at then 'motion'
        when low > 0 and high < 1 then 'mixed'
        else 'inconclusive'
    end as verdict,
    verdict = 'appearance' and head <> 'noun' and not excused as suspected_shortcut,
    if(unjudged is null, clamp(reliance, 0, 1), null) as appearance_reliance,
    if(unjudged is null, clamp(low, 0, 1), null) as reliance_low,
    if(unjudged is null, clamp(high, 0, 1), null) as reliance_high,
    q_value, recall as accuracy, excused
from judged
order by head, class_name
