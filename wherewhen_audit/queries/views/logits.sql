-- One row per screened clip, head, probe and variant: every class's logit, in the order of `model_classes`.
--
-- It is empty for a model that gives only names.
select clip_id, unnest(scores, recursive := true)
from (
    select clip_id, any_value(scores) as scores
    from stored_scores semi join latest_screen using (clip_id, settings_hash, attempt)
    where (from model_output)
    group by clip_id
)
