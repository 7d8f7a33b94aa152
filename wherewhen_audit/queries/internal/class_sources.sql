-- For each class, the one source that best picks it out: a source group, or a value of a metadata column.
--
-- A column that restates the label, such as a class id or a narration, is no source. So a column counts only if it is
-- named like one, or if it cuts across the classes: most classes have several values, and most values several classes.
with attributes as (
    select clip_id, unnest(map_keys(metadata)) as source_column, unnest(map_values(metadata)) as source_value
    from stored_plan
    union
    select clip_id, 'source_group', source_group from stored_plan
),
cells as (
    select head, class_name, source_column, source_value, count(*) as clips, count(*) filter (correct) as correct_clips
    from naming_clips join attributes using (clip_id)
    where source_value <> '' and source_column <> 'is_leaked'
    group by all
),
margins as (
    select *, sum(clips) over (partition by head, source_column, source_value) as value_clips,
        sum(clips) over (partition by head, source_column, class_name) as class_clips
    from cells
),
source_columns as (
    select head, source_column
    from margins
    group by all
    having regexp_matches(
        source_column,
        '(^|[^a-z])(actor|camera|kitchen|location|participant|person|room|session|site|source|subject)(id)?($|[^a-z])',
        'i'
    ) or sum(clips) filter (clips < 0.9 * value_clips and clips < class_clips) > sum(clips) / 2
),
classes as (
    select head, class_name, count(*) as own, count(*) filter (correct) as own_correct,
        sum(count(*)) over (partition by head) as total
    from naming_clips group by head, class_name
)
select head, class_name, source_column, source_value, correct_clips / own_correct as source_share,
    (value_clips - clips) / nullif(total - own, 0) as source_share_elsewhere,
    source_share * clips / value_clips + (1 - source_share) * own / total as source_precision
from margins join source_columns using (head, source_column) join classes using (head, class_name)
where correct_clips > 0
qualify row_number() over (
    partition by head, class_name
    order by source_precision desc, source_column = 'source_group', source_column, source_value
) = 1
