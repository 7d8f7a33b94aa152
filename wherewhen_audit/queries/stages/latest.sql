-- Each planned clip's latest {stage} attempt under the current settings, failed or not.
from stored_{stage}
where settings_hash in (select settings_hash from stored_settings where current_in = '{stage}')
    and clip_id in (select clip_id from stored_plan)
qualify row_number() over (partition by clip_id order by attempt desc, error nulls first) = 1
