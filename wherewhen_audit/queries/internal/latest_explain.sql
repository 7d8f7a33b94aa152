-- Each planned clip's latest explain attempt under the current settings, failed or not.
from stored_explain
where settings_hash in (select settings_hash from stored_settings where current_in = 'explain')
    and clip_id in (select clip_id from stored_plan)
qualify row_number() over (partition by clip_id order by attempt desc, error nulls first) = 1
