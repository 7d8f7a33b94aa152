-- Each cue that either run proves, with the change in what it costs. `pairs` says which of B's cues is which of A's.
--
-- Clips that both runs edited are paired. Errors are by source group, and allow for any overlap.
with proven as (
    select coalesce(a.head, b.head) as head, coalesce(a.class_name, b.class_name) as class_name,
        coalesce(a.cue_id, b.cue_id) as cue_id, a.cue_id as id_a, b.cue_id as id_b, coalesce(a.kind, b.kind) as kind,
        coalesce(a.description, b.description) as description,
        coalesce(a.proven, false) as proven_a, coalesce(b.proven, false) as proven_b, b.is_ruled_out as is_ruled_out_b,
        a.recall_lost as recall_lost_a, b.recall_lost as recall_lost_b,
        a.others_captured as others_captured_a, b.others_captured as others_captured_b
    from shortcuts_a as a left join pairs on pairs.id_a = a.cue_id full join shortcuts_b as b on b.cue_id = pairs.id_b
    where proven_a or proven_b
),
cues as (
    -- A run may find again by itself a cue that it was also given, or find another under the same name.
    select * replace (if(id_a is null and count(*) over (partition by proven.cue_id) > 1, cue_id || ':second', cue_id) as cue_id)
    from (select *, id_a is not null and id_b is not null as is_paired from proven) as proven
    window namesakes as (partition by regexp_replace(proven.cue_id, ':(earlier_)+([^:]*)$', ':\2'))
    qualify is_paired or not if(proven_a, bool_or(is_paired and proven_a) over namesakes, bool_or(is_paired and proven_b) over namesakes)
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
    select cue_id, is_added, sum(part) as part, sum(influence) as influence, list(distinct side) as sides
    from centred group by cue_id, is_added, source_group
),
per_test as (
    select cue_id, is_added, list_unique(flatten(list(sides))) as runs, round(clamp(sum(part), -1, 1), 9) as effect_change, t_95(count(*) - 1)
        * floored_error(sqrt(sum(influence ** 2) * count(*) / nullif(count(*) - 1, 0)), count(*)) as reach
    from per_group group by cue_id, is_added
),
measured as (
    -- One direction speaks for a cue: one that has clearly moved, or else the costlier. Neither run has the first word.
    select cues.*, is_added, effect_change, reach, coalesce(abs(effect_change) >= 0.1 and abs(effect_change) > reach, false) as has_moved
    from cues left join (from per_test where runs = 2) using (cue_id)
    qualify row_number() over (partition by cue_id order by has_moved desc,
        if(is_added, greatest(others_captured_a, others_captured_b), greatest(recall_lost_a, recall_lost_b)) desc, is_added desc) = 1
),
judged as (
    select *,
        -- Cohen's kappa, since a model that calls everything the class has all of its recall.
        coalesce(kappa_b > 0 and kappa_b >= least(0.25, kappa_a / 2), false) as is_recognised,
        case
            when effect_change is null then 'untested'
            when has_moved and effect_change > 0 then if(proven_a or not proven_b, 'stronger', 'new')
            when not is_recognised and kappa_a > 0 and proven_a and not proven_b and has_moved then 'class_lost'
            when has_moved then if(is_ruled_out_b and is_recognised, 'gone', 'weaker')
            else 'unchanged'
        end as change
    from measured
    left join (select head, class_name, min(kappa) as kappa_a from kappas_a group by all) using (head, class_name)
    left join (select head, class_name, min(kappa) as kappa_b from kappas_b group by all) using (head, class_name)
)
select head, class_name, cue_id, kind, description, change, proven_a, proven_b,
    recall_lost_a, recall_lost_b, others_captured_a, others_captured_b,
    case is_added when true then 'others_captured' when false then 'recall_lost' end as measure,
    effect_change, clamp(effect_change - reach, -1, 1) as effect_change_low, clamp(effect_change + reach, -1, 1) as effect_change_high,
    accuracy_a, accuracy_b, accuracy_change, accuracy_change_low, accuracy_change_high, id_a, id_b
from judged
left join (
    select head, class_name, accuracy_a, accuracy_b, accuracy_change, accuracy_change_low, accuracy_change_high
    from class_changes
) using (head, class_name)
order by list_position(['class_lost', 'new', 'stronger', 'untested', 'unchanged', 'weaker', 'gone'], change),
    greatest(recall_lost_a, others_captured_a) desc, cue_id
