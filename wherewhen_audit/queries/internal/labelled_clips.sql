-- The clips that verdicts rest on: screened, and labelled in the head.
select clip_id, settings_hash, attempt, head, source_group, class_index as label_index
from class_labels join latest_screen using (clip_id)
where error is null
