-- Those candidates that have been tried, with the answers. These are NULL where the edit does not apply to the clip.
select candidate_errors.*, edited.answer as edited_answer, control.answer as control_answer,
    coalesce(edited.answer = label and control.answer <> label, false) as is_explained,
    coalesce(control.answer = label and edited.answer <> label, false) as is_contrary
from candidate_errors
join (from latest_corrections where error is null and not is_pictured) using (proposal_id, name, clip_id, is_added)
left join (select head as own_head, class_index, class_name as answer from model_classes) as edited
    on edited.own_head = head and edited.class_index = edited_index
left join (select head as own_head, class_index, class_name as answer from model_classes) as control
    on control.own_head = head and control.class_index = control_index
