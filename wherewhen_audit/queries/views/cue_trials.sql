-- One row per cue and edited clip: the class's lead over its best rival on the intact clip, the edited one and the
-- control. Above 0, the clip is called that class.
--
-- `is_added` is true for a clip of another class, and false for one of its own, from which the cue was removed.
-- `control_lead` is NULL where the edit changed too few answers to need a control.
with trials as (
    select head, class_name, cue_id, unnest(trials, recursive := true) from tried_cues
)
select trials.*, source_group
from trials join stored_plan using (clip_id)
where isfinite(intact_lead + edited_lead + coalesce(control_lead, 0))
order by cue_id, is_added, clip_id
