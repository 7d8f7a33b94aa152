-- Each planned clip's labels, as the model's class indices. Where outputs share a name, the first one counts.
with labels as (
    select clip_id, source_group, unnest(map_keys(labels)) as head, unnest(map_values(labels)) as class_name
    from stored_plan
)
select clip_id, source_group, head, class_name, class_index
from labels
join (select head, class_name, min(class_index) as class_index from model_classes group by all) using (head, class_name)
