-- One row per head and class: the paired change from run A to run B.
--
-- Both runs were ranked on the same clips and groups, so a block is the same clips in both, and the jackknife of the
-- difference cancels the noise that they share.
with reliance_errors as (
    select head, class_name,
        jackknife_error(var_samp(b.reliance - a.reliance), count(*)) as reliance_spread, count(*) - 1 as degrees
    from replicates_a as a join replicates_b as b using (head, class_name, left_out)
    where left_out >= 0
    group by all
),
per_group as (
    select head, label as class_name, count(*) as clips, sum(b.correct::integer - a.correct::integer) as gain
    from hits_a as a join hits_b as b using (clip_id, head, label)
    group by head, label, a.source_group
),
without_group as (
    select head, class_name,
        (sum(gain) over class - gain) / nullif(sum(clips) over class - clips, 0) as accuracy_change
    from per_group window class as (partition by head, class_name)
),
accuracy_errors as (
    select head, class_name, jackknife_error(var_samp(accuracy_change), count(*)) as accuracy_spread
    from without_group group by all
),
paired as (
    select head, class_name, a.clips, a.source_groups, a.verdict as verdict_a, b.verdict as verdict_b,
        a.appearance_reliance as reliance_a, b.appearance_reliance as reliance_b,
        reliance_b - reliance_a as reliance_change, floored_error(reliance_spread, a.source_groups) as reliance_error,
        degrees, a.accuracy as accuracy_a, b.accuracy as accuracy_b, accuracy_b - accuracy_a as accuracy_change,
        t_95(a.source_groups - 1) * floored_error(accuracy_spread, a.source_groups) as accuracy_margin,
        2 * t_tail(abs(reliance_change) / reliance_error, degrees) as p_value
    from verdicts_a as a join verdicts_b as b using (head, class_name)
    left join reliance_errors using (head, class_name)
    left join accuracy_errors using (head, class_name)
),
adjusted as (
    select *, adjusted_p(p_value, list(p_value) over (partition by head)) as q_value from paired
)
select head, class_name, clips, source_groups, verdict_a, verdict_b,
    case
        when q_value is null then 'not_judged'
        when q_value > false_discovery_rate then 'unclear'
        when reliance_change < 0 then 'fell'
        else 'rose'
    end as change,
    reliance_a, reliance_b, reliance_change,
    clamp(reliance_change - t_95(degrees) * reliance_error, -1, 1) as reliance_change_low,
    clamp(reliance_change + t_95(degrees) * reliance_error, -1, 1) as reliance_change_high,
    q_value, accuracy_a, accuracy_b, accuracy_change,
    clamp(accuracy_change - accuracy_margin, -1, 1) as accuracy_change_low,
    clamp(accuracy_change + accuracy_margin, -1, 1) as accuracy_change_high
from adjusted cross join thresholds
order by head = 'noun', head, change not in ('fell', 'rose'), 'appearance' not in (verdict_a, verdict_b),
    abs(reliance_change) desc, class_name
