-- A swap takes the other class's cue in or out too. These swaps have passed, but owe their effect to that.
with gains as (
    select one.cue_id, is_added, any_value(net) as net, any_value(other_clip_id) as other_clip_id,
        min(class_labels.class_name) as other_class, coalesce(max(other.cost), 0) as lent,
        coalesce(bool_or(other.travels_with_scene), false) as is_marked
    from (select *, row_number() over () as edit from cue_gains) as edits
    join (from cue_costs where passed and swaps is not null) as one on one.cue_id = edits.cue_id
    left join class_labels on (class_labels.clip_id, class_labels.head) = (other_clip_id, one.head)
    -- Most backgrounds count for something, so only a strong one is a lender.
    left join cue_costs as other on (other.head, other.class_name) = (one.head, class_labels.class_name)
        and (other.swaps = one.swaps and other.cost > one.cost and other.cost >= 0.6
            or one.is_scene and other.in_data and other.travels_with_scene and other.shows_on_actor
                and other.cost >= 0.7 * one.cost)
    where other_clip_id is not null
    group by one.cue_id, is_added, edit
),
without_lenders as (
    select cue_id, left_out_from, count(*) filter (lent < left_out_from) as kept,
        avg(net) filter (lent < left_out_from) as effect,
        -- One clip of a third class may have the lender's cue too, and be drawn as a donor again and again.
        count(distinct other_clip_id) filter (lent < left_out_from and net > 0) as witnesses
    from gains join (select distinct cue_id, lent as left_out_from from gains where lent > 0) using (cue_id)
    group by cue_id, is_added, left_out_from
),
with_usual_class as (
    select cue_id, if(avg(edits) >= 6, median(effect), sum(effect * edits) / sum(edits)) as effect
    from (select cue_id, is_added, avg(net) as effect, count(*) as edits from gains group by cue_id, is_added, other_class)
    group by cue_id, is_added
)
-- These two need both directions, and an earlier release stored no donors.
select cue_id from without_lenders semi join (from cue_costs where control_is_baseline) using (cue_id)
cross join thresholds cross join cue_limits
group by cue_id, left_out_from
having bool_and(kept >= 3 and (effect < min_cue_effect or witnesses < 2)) and sum(kept) >= max(fewest_clips)
union
select cue_id from with_usual_class semi join (from cue_costs where control_is_baseline) using (cue_id)
cross join thresholds group by cue_id having bool_and(effect < min_cue_effect / 2)
union
-- Nothing can be told of a background if nearly all of the other clips are marked.
select cue_id from gains cross join cue_limits group by cue_id having count_if(not is_marked) < least(max(fewest_clips), count(*) / 4)
