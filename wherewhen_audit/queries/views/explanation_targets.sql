-- One row per explained clip and head: the prediction that the masks explain, and its probability under each edit.
with entries as (
    select clip_id, unnest(targets, recursive := true) from latest_explain where error is null
)
select clip_id, entries.head,
    -- Of a clip's several labels, the one that is explained.
    if(multi_label_heads.head is not null
        and list_contains(string_split(labels[entries.head], '|'), intact.class_name),
        intact.class_name, labels[entries.head]) as label,
    intact.class_name as predicted,
    label = predicted as correct, masked.class_name as masked_predicted,
    intact_probability, masked_probability, without_appearance_probability, only_appearance_probability,
    without_motion_probability, only_motion_probability, source_group
from entries
join stored_plan using (clip_id)
left join multi_label_heads on multi_label_heads.head = entries.head
join model_classes as intact on (intact.head, intact.class_index) = (entries.head, entries.class_index)
left join model_classes as masked on (masked.head, masked.class_index) = (entries.head, masked_class_index)
order by clip_id, entries.head
