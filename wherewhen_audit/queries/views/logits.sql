-- One row per screened clip, head, probe and variant: every class's logit, in the order of `model_classes`.
select clip_id, unnest(scores, recursive := true)
from (
    select clip_id, any_value(scores) as scores
    from stored_scores semi join latest_screen using (clip_id, settings_hash, attempt)
    group by clip_id
)
