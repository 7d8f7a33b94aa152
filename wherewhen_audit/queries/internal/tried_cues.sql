-- One row per head, class and cue that was tried.
with classes as (
    select 'cues' as stage, head, class_index, cues from latest_cues
    union all select 'given_cues', head, class_index, cues from latest_given_cues
    union all select 'mask_cues', head, class_index, cues from latest_mask_cues
)
select stage, head, class_name, head || ':' || class_name || ':' || cue.name as cue_id, cue.name, cue.kind,
    cue.description, cue.trials
from (select * exclude (cues), unnest(cues) as cue from classes)
join model_classes using (head, class_index)
