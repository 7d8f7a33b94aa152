-- Each explained clip's row in `stored_appearance_levels`, with what places its cells. A row that a killed command
-- wrote twice is read once.
with stored as (
    select clip_id, settings_hash, attempt, min(rowid) as levels_row
    from stored_appearance_levels where appearance_levels is not null group by all
)
select clip_id, levels_row, keep, grid_height, grid_width, frame_times,
    crop_left, crop_top, crop_right - crop_left as crop_width, crop_bottom - crop_top as crop_height
from latest_explain join stored using (clip_id, settings_hash, attempt)
left join crops using (clip_id) left join (select clip_id, frame_times from latest_screen) using (clip_id)
where error is null
