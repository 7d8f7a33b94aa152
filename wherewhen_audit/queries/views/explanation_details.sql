-- One row per explained clip, with every stored column: the curves and the compressed appearance mask too.
select latest_explain.*, appearance_mask
from latest_explain
join (
    select clip_id, settings_hash, attempt, any_value(appearance_mask) as appearance_mask from stored_appearance_mask group by all
) using (clip_id, settings_hash, attempt)
where error is null
