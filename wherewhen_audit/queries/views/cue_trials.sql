-- One row per cue and edit of a clip: the class's lead over its best rival on the intact clip, the edited one and the
-- control. Above 0, the clip is called that class.
--
-- `is_added` is true for a clip of another class, and false for one of its own, from which the cue was removed.
-- `control_lead` is NULL where the edit changed too few answers to need a control.
-- `donor_clip_id` gave a swap its scene, actor or object, and `draw` counts that clip's swaps from 0.
-- Of a model that gives only names, just the sign of a lead says anything.
-- The three `_answer` columns are the model's.
-- A clip whose trial or control failed is left out.
with trials as (
    select head, tried_cues.class_name, cue_id, clip_id, is_added, is_control, intact, edited, donor_clip_id,
        coalesce(draw, 0) as draw, error is null and isfinite(intact.lead + edited.lead) as is_scored,
        before.class_name as intact_answer, after.class_name as edited_answer
    from latest_trial join tried_cues using (proposal_id, name)
    left join (select head as own_head, class_index, class_name from model_classes) as before
        on before.own_head = head and before.class_index = intact.class_index
    left join (select head as own_head, class_index, class_name from model_classes) as after
        on after.own_head = head and after.class_index = edited.class_index
)
select edit.head, edit.class_name, cue_id, clip_id, edit.is_added, edit.intact.lead as intact_lead,
    edit.edited.lead as edited_lead, control.edited.lead as control_lead, source_group,
    edit.intact_answer, edit.edited_answer, control.edited_answer as control_answer,
    edit.donor_clip_id, control.donor_clip_id as control_donor_clip_id, draw
from (from trials where not is_control and is_scored) as edit
left join (from trials where is_control) as control using (cue_id, clip_id, draw)
join stored_plan using (clip_id)
where control.is_scored is not false
order by cue_id, edit.is_added, clip_id, draw
