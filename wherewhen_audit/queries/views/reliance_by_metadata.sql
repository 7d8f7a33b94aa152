-- One row per head, class and value of each metadata column (and of `source_group`): how much of those clips'
-- separability from the other classes survives the loss of motion.
--
-- A description with no interval, from ranks alone: the stills' separability, capped by the reordered clips'.
with attributes as (
    select clip_id, unnest(map_keys(metadata)) as metadata_column, unnest(map_values(metadata)) as value
    from stored_plan
    union
    select clip_id, 'source_group', source_group from stored_plan
),
per_clip as (
    select clip_id, head, label as class_name, bool_or(correct and probe = 'intact') as recognised,
        max(label_precision) filter (probe = 'intact') as intact,
        max(label_precision) filter (probe = 'still') as still,
        max(label_precision) filter (probe = 'reversed') as reversed,
        max(label_precision) filter (probe = 'shuffled') as shuffled
    from probe_predictions group by all
),
per_value as (
    select head, class_name, metadata_column, value, count(*) as clips, avg(recognised::integer) as accuracy,
        avg(intact) as intact_ap, avg(still) as still_ap, least(avg(reversed), avg(shuffled)) as reordered_ap
    from per_clip join attributes using (clip_id) group by all
)
select head, class_name, metadata_column, value, per_value.clips,
    per_value.clips / class_separability.clips as share_of_class, accuracy, intact_ap, still_ap,
    case when above_chance(intact_ap, chance) > min_learned then
        clamp((least(still_ap, reordered_ap) - chance) / (intact_ap - chance), 0, 1)
    end as reliance
from per_value join class_separability using (head, class_name) cross join thresholds
where probe = 'intact'
order by head, class_name, metadata_column, clips desc, value
