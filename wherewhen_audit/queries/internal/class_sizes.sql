-- Every class with a planned clip, and how many screened clips and source groups it has.
with per_group as (
    select head, label_index as class_index, count(*) as clips
    from clip_ranks where probe = 'intact' group by head, label_index, source_group
),
per_class as (
    select head, class_index, sum(clips) as clips, count(*) as source_groups,
        -- Kish's count: one large group beside a few small ones is hardly more than one group.
        pow(sum(clips), 2) / sum(clips * clips) as effective_groups
    from per_group group by all
)
select head, class_index, class_name, coalesce(clips, 0)::integer as clips,
    coalesce(source_groups, 0)::integer as source_groups, effective_groups
from (select distinct head, class_index, class_name from class_labels)
left join per_class using (head, class_index)
