-- One row per explained clip: the figures of its mask pair.
--
-- `informative` is false if an empty or a random mask keeps the prediction too, or if deleting random pixels lowers it
-- as far as deleting the mask does. It is NULL if that was not checked.
--
-- The `fast` preset searches no lower than a floor, so a value that is `_at_floor` says only that no more was needed.
-- Its frames are kept in at most 8 runs, and its areas are steps of a bisection up to 2. `motion_rank` counts from 1.
with floors as (
    select settings_hash, (settings::json ->> '$.order.frame_budget')::double as frame_budget,
        (settings::json ->> 'min_visible_area')::double as least_area,
        least_area * pow(2 / least_area, 2 / pow(2, (settings::json ->> 'area_search_steps')::integer)) as second_area
    from stored_settings
),
masks as (
    select *, least(len(keep), 8) as runs,
        list_unique(list_transform(list_where(range(len(keep)), keep), lambda frame: frame * runs // len(keep))) as kept_runs
    from latest_explain left join floors using (settings_hash)
    where error is null
)
select clip_id, kept_frames, appearance_area, visible_area, prediction_kept,
    appearance_deletion_auc, appearance_insertion_auc, motion_deletion_auc, motion_insertion_auc,
    area_to_keep_prediction, regions_per_kept_frame, staticness, share_on_moving_pixels, moving_pixel_area,
    centre_x, centre_y, kept_position, keep, motion_mask, informative, coalesce(baseline, 'blur') as baseline, stability,
    frames_to_keep_prediction,
    if(frame_budget is null, kept_frames = 1, kept_runs <= least(greatest(2, round(frame_budget * runs)), runs - 1))
        as kept_frames_at_floor,
    coalesce(visible_area < second_area, false) as visible_area_at_floor,
    list_transform(motion_mask, lambda own: 1 + len(list_filter(motion_mask, lambda other: other > own)))::integer[]
        as motion_rank
from masks
order by clip_id
