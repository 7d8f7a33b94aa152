-- One row per clip and mask settings ever used, failed or not: every stored column but the appearance mask.
--
-- `evaluated` is the settings' position among those that `evaluate` compares, or NULL.
select stored_explain.*, settings::json as settings, current_in is not distinct from 'explain' as is_current, evaluated
from stored_explain left join stored_settings using (settings_hash)
where clip_id in (select clip_id from stored_plan)
qualify row_number() over (partition by clip_id, settings_hash order by attempt desc, error nulls first) = 1
