-- The clips that verdicts rest on: screened, and labelled in the head.
--
-- In a multi-label head, a clip has a row for each of its labels, or one with the index -1 if it has none.
with labels as (
    select clip_id, head, source_group, class_index as label_index from class_labels
    union all
    select clip_id, head, source_group, -1 from stored_plan cross join multi_label_heads where labels[head] = ''
)
select clip_id, settings_hash, attempt, head, source_group, label_index, head in (from multi_label_heads) as multi_label
from labels join latest_screen using (clip_id)
where error is null
