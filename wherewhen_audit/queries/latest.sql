-- Each item's latest {step} attempt under the current settings, failed or not.
from stored_{step}
where settings_hash in (select settings_hash from stored_settings where current_in = '{step}')
    and clip_id in (select clip_id from stored_plan) and {in_force}
qualify row_number() over (partition by {row} order by attempt desc, error nulls first) = 1
