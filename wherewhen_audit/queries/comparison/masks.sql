-- For each class: how alike the two runs' masks are, and where those of the run `b` have moved to.
--
-- Masks of other answers, or of another crop, differ for that reason alone, so those clips are left out. A clip with no
-- label goes by its first answer.
with pairs as (
    select clip_id, head, coalesce(a.label, a.predicted) as label, a.source_group,
        case
            when a.predicted <> theirs.predicted then 'other_answer'
            when not (mine.informative is not false and their_mask.informative is not false) then 'uninformative'
            when not coalesce(greatest(
                abs(crop.crop_left - their_crop.crop_left), abs(crop.crop_right - their_crop.crop_right),
                abs(crop.crop_top - their_crop.crop_top), abs(crop.crop_bottom - their_crop.crop_bottom)
            ) < 0.01, $has_same_geometry) then 'other_crop'
            else 'compared'
        end as fate,
        their_mask.centre_x - mine.centre_x as x, their_mask.centre_y - mine.centre_y as y,
        their_mask.visible_area - mine.visible_area as area
    from explanation_targets as a join b.explanation_targets as theirs using (clip_id, head)
    join explanations as mine using (clip_id) join b.explanations as their_mask using (clip_id)
    left join crops as crop using (clip_id) left join b.crops as their_crop using (clip_id)
    where a.label is not distinct from theirs.label
),
measures as (
    select clip_id, head, unnest(['x', 'y', 'area']) as measure, unnest([x, y, area]) as value from pairs
    union all
    select clip_id, head, region, theirs.share - mine.share
    from pairs join mask_shares as mine using (clip_id) join b.mask_shares as theirs using (clip_id, region)
    where $has_same_segments
    union all
    select clip_id, head, 'likeness', likeness(mine.map, theirs.map)
    from pairs join mask_maps as mine using (clip_id) join b.mask_maps as theirs using (clip_id)
),
by_group as (
    select head, label, measure, sum(value) as total, count(*) as clips
    from measures join pairs using (clip_id, head)
    where fate = 'compared' and value is not null
    group by head, label, measure, source_group
),
means as (
    select head, label, measure, sum(total) / sum(clips) as mean, margin_95(list(total), list(clips)) as margin,
        count(*) as source_groups,
        if(measure = 'likeness' or margin is null, null,
            2 * t_tail(abs(mean) * t_95(source_groups - 1) / greatest(margin, 1e-9), source_groups - 1)) as p_value
    from by_group group by head, label, measure
),
judged as (
    select *, abs(mean) >= $least_change and adjusted_p(p_value, (select list(p_value) from means)) <= 0.05 as has_moved
    from means
),
by_class as (
    select head, label, max(source_groups) filter (measure = 'x') as source_groups,
        {measures},
        string_agg(case measure
            when 'x' then if(mean > 0, 'to the right', 'to the left')
            when 'y' then if(mean > 0, 'down', 'up')
            when 'area' then if(mean > 0, 'wider', 'narrower')
            else if(mean > 0, 'onto the ', 'off the ') || measure
        end, ', ' order by abs(mean) desc, measure) filter (has_moved) as moved
    from judged group by head, label
)
select head, label as class_name, clips, compared, other_answer, uninformative, other_crop, by_class.* exclude (head, label)
from (
    select head, label, count(*) as clips, count(*) filter (fate = 'compared') as compared,
        count(*) filter (fate = 'other_answer') as other_answer, count(*) filter (fate = 'uninformative') as uninformative,
        count(*) filter (fate = 'other_crop') as other_crop
    from pairs group by head, label
)
left join by_class using (head, label)
order by head = 'noun', head, moved is null, likeness nulls last, class_name
