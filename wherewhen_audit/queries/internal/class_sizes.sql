-- Every class with a planned clip, and how many screened clips and source groups it has.
with screened as (
    select head, label_index as class_index, count(*) as clips, count(distinct source_group) as source_groups
    from clip_ranks where probe = 'intact' group by all
)
select head, class_index, class_name, coalesce(clips, 0)::integer as clips,
    coalesce(source_groups, 0)::integer as source_groups
from (select distinct head, class_index, class_name from class_labels)
left join screened using (head, class_index)
