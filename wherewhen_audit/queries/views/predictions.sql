-- One row per screened clip and head: the model's answer on the intact clip.
--
-- In a multi-label head, `label` and `predicted` list their classes with | between, and `probability` is the highest.
-- It is NULL for a model that gives only names.
with answers as (
    select clip_id, unnest(predictions, recursive := true) from latest_screen where error is null
),
gathered as (
    select clip_id, head, max(probability) as probability, coalesce(
        string_agg(class_name, '|' order by class_index) filter (probability > 0.5 or not multi_label), ''
    ) as predicted
    from (select *, head in (from multi_label_heads) as multi_label from answers)
    join model_classes using (head, class_index)
    group by clip_id, head
)
select clip_id, head, labels[head] as label, predicted, if(has_scores, probability, null) as probability,
    labels[head] = predicted as correct, source_group, metadata
from gathered join stored_plan using (clip_id) cross join model_output
order by clip_id, head
