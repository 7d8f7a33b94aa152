-- One row per head and labelled class: whether the model recognises it by appearance or by motion.
--
-- `q_value` tests whether reliance is above the midpoint of the thresholds, adjusted over the head's judged classes.
with measured as (
    select *,
        -- A model that has learned next to nothing else may be right about this class by luck.
        sum(kappa) over in_head - kappa < 2 * min_learned * least(count(kappa) over in_head - 1, 10) as alone
    from class_sizes
    left join class_reliance using (head, class_index)
    left join (from class_recalls where probe = 'intact') using (head, class_index)
    cross join thresholds cross join model_output
    window in_head as (partition by head)
),
tested as (
    select *,
        case
            when clips < min_clips or source_groups < min_groups then 'too_few_clips'
            when not has_scores then 'no_scores'
            when standard_error is null then 'too_few_clips'
            when kappa < min_learned or (alone and kappa < 0.75 and min_learned > 0) or intact_separability < min_learned
                -- A class that is recognised in only a few of its groups has a wide interval, and is learned all the same.
                or (kappa < 0.3 and intact_separability < t_95(degrees) * separability_error) then 'not_learned'
        end as unjudged,
        if(unjudged is null, reliance, null) as estimate,
        estimate - t_95(degrees) * standard_error as low, estimate + t_95(degrees) * standard_error as high,
        t_tail((estimate - (appearance_at + motion_at) / 2) / standard_error, degrees) as p_value
    from measured
),
adjusted as (
    select *, adjusted_p(p_value, list(p_value) over (partition by head)) as q_value,
        (head, class_name) in (select (head, class_name) from excused_classes) as excused
    from tested
)
select head, class_name, clips, source_groups,
    case
        when unjudged is not null then unjudged
        when estimate >= appearance_at and q_value <= false_discovery_rate then 'appearance'
        when estimate <= motion_at and high < appearance_at and pooled_share < 0.5 then 'motion'
        when estimate > motion_at and estimate < appearance_at and low > 0 and high < 1 and pooled_share < 0.8
            then 'mixed'
        else 'inconclusive'
    end as verdict,
    verdict = 'appearance' and head <> 'noun' and not excused as suspected_shortcut,
    clamp(estimate, 0, 1) as appearance_reliance, clamp(low, 0, 1) as reliance_low, clamp(high, 0, 1) as reliance_high,
    q_value, recall as accuracy, excused,
    case
        when not has_scores
            then 'A verdict ranks clips by their scores, and the model gives only names. Its recall under each probe is known.'
        when verdict = 'too_few_clips' then format(
            'It has {} screened clips from {} source groups. A verdict takes {} from {}, and clips of other classes.',
            clips, source_groups, min_clips, min_groups)
        when verdict = 'not_learned' then format(
            'The model gets {:.0f}% of its {} intact clips right, which {}. A verdict takes {}.', 100 * recall, clips,
            if(alone and kappa >= min_learned, 'may be luck, since it has learned little else',
                'does not clearly set the class apart from the others'),
            if(kappa >= min_learned and not alone, 'more source groups', 'a model that has learned it; try `check`'))
        when verdict = 'inconclusive' then format(
            'Between {:.0f}% and {:.0f}% of its recognition survives without motion. {}', 100 * reliance_low,
            100 * reliance_high, if(pooled_share >= 0.5 and estimate < appearance_at,
                'The order of its frames hardly matters, so the model may only be averaging them.',
                format('More source groups than its {} would narrow that.', source_groups)))
    end as why_no_verdict
from adjusted
order by head, class_name
