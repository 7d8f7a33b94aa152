-- For a cue that changed answers: the cue itself, and a typical clip whose answer it changed, before and after.
with classes as (
    select head, class_index, cues_evidence as evidence
    from latest_cues join stored_cues_evidence using (clip_id, settings_hash, attempt)
    union all select head, class_index, given_cues_evidence
    from latest_given_cues join stored_given_cues_evidence using (clip_id, settings_hash, attempt)
    union all select head, class_index, mask_cues_evidence
    from latest_mask_cues join stored_mask_cues_evidence using (clip_id, settings_hash, attempt)
)
select distinct on (cue_id) head || ':' || class_name || ':' || cue.name as cue_id, head, cue.saved_cue,
    cue.other_folds, cue.pictures
from (select head, class_index, unnest(evidence) as cue from classes)
join model_classes using (head, class_index)
