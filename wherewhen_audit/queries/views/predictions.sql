-- One row per screened clip and head: the model's answer on the intact clip.
with answers as (
    select clip_id, unnest(predictions, recursive := true) from latest_screen where error is null
)
select clip_id, head, labels[head] as label, class_name as predicted, probability,
    labels[head] = class_name as correct, source_group, metadata
from answers join stored_plan using (clip_id) join model_classes using (head, class_index)
order by clip_id, head
