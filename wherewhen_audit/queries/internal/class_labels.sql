-- Each planned clip's labels, as the model's class indices. Where outputs share a name, the first one counts.
with cells as (
    select clip_id, source_group, unnest(map_keys(labels)) as head, unnest(map_values(labels)) as cell from stored_plan
),
labels as (
    select clip_id, source_group, head,
        unnest(if(head in (from multi_label_heads), string_split(cell, '|'), [cell])) as class_name
    from cells
)
select clip_id, source_group, head, class_name, class_index
from labels
join (select head, class_name, min(class_index) as class_index from model_classes group by all) using (head, class_name)
