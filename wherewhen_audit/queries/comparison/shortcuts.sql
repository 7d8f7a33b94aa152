-- Each cue that either run proves, with the change in what it costs. `pairs` says which of B's cues is which of A's.
--
-- The measure is the larger effect in the run that proves it. Clips that both runs edited are paired; errors are by
-- source group, and allow for any overlap.
with proven as (
    select coalesce(a.head, b.head) as head, coalesce(a.class_name, b.class_name) as class_name,
        coalesce(a.cue_id, b.cue_id) as cue_id, a.cue_id as id_a, b.cue_id as id_b, coalesce(a.kind, b.kind) as kind,
        coalesce(a.description, b.description) as description,
        coalesce(a.proven, false) as proven_a, coalesce(b.proven, false) as proven_b,
        a.recall_lost as recall_lost_a, b.recall_lost as recall_lost_b,
        a.others_captured as others_captured_a, b.others_captured as others_captured_b
    from shortcuts_a as a left join pairs on pairs.id_a = a.cue_id full join shortcuts_b as b on b.cue_id = pairs.id_b
    where proven_a or proven_b
),
cues as (
    -- B may find again by itself a cue that it was also given, or find another under the same name.
    select * replace (if(id_a is null and count(*) over namesakes > 1, cue_id || ':second', cue_id) as cue_id)
    from proven
    window namesakes as (partition by proven.cue_id)
    qualify id_a is not null or not bool_or(id_a is not null and proven_b) over namesakes
),
gains as (
    select cues.cue_id, is_added, source_group, -1 as side, net from cues join gains_a on gains_a.cue_id = id_a
    union all
    select cues.cue_id, is_added, source_group, 1, net from cues join gains_b on gains_b.cue_id = id_b
),
centred as (
    select *, side * net / count(*) over own as part, side * (net - avg(net) over own) / count(*) over own as influence
    from gains window own as (partition by cue_id, is_added, side)
),
per_group as (
    select cue_id, is_added, sum(part) as part, sum(influence) as influence from centred group by cue_id, is_added, source_group
),
per_test as (
    select cue_id, is_added, clamp(sum(part), -1, 1) as effect_change, t_95(count(*) - 1)
        * floored_error(sqrt(sum(influence ** 2) * count(*) / nullif(count(*) - 1, 0)), count(*)) as reach
    from per_group group by cue_id, is_added
),
per_cue as (
    select cue_id, bool_or(effect_change - reach > 0 and effect_change >= 0.1) as rose,
        bool_or(effect_change + reach < 0 and effect_change <= -0.1) as fell
    from per_test group by cue_id
),
judged as (
    select *, greatest(recall_lost_b, others_captured_b) as cost_b,
        if(proven_a, others_captured_a >= coalesce(recall_lost_a, -1), others_captured_b >= coalesce(recall_lost_b, -1))
            as is_added,
        case
            when id_b is null then 'untested'
            when proven_b and (rose or id_a is null) then if(proven_a, 'stronger', 'new')
            when proven_a and not proven_b and cost_b < min_cue_effect and (fell or cost_b <= 0.05) then 'gone'
            when proven_a and fell then 'weaker'
            else 'unchanged'
        end as change
    from cues left join per_cue using (cue_id) cross join thresholds
)
select head, class_name, cue_id, kind, description, change, proven_a, proven_b,
    recall_lost_a, recall_lost_b, others_captured_a, others_captured_b,
    if(is_added, 'others_captured', 'recall_lost') as measure,
    if(id_a is null or id_b is null, null, per_test.effect_change) as effect_change,
    if(id_a is null or id_b is null, null, greatest(-1, per_test.effect_change - reach)) as effect_change_low,
    if(id_a is null or id_b is null, null, least(1, per_test.effect_change + reach)) as effect_change_high,
    accuracy_a, accuracy_b, accuracy_change, accuracy_change_low, accuracy_change_high
from judged
left join per_test using (cue_id, is_added)
left join (
    select head, class_name, accuracy_a, accuracy_b, accuracy_change, accuracy_change_low, accuracy_change_high
    from class_changes
) using (head, class_name)
order by list_position(['new', 'stronger', 'untested', 'unchanged', 'weaker', 'gone'], change),
    greatest(recall_lost_a, others_captured_a) desc, cue_id
