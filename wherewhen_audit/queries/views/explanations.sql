-- One row per explained clip: the figures of its mask pair.
--
-- `informative` is false if an empty or a random mask keeps the prediction too, or if deleting random pixels lowers it
-- as far as deleting the mask does. It is NULL if that was not checked.
select clip_id, kept_frames, appearance_area, visible_area, prediction_kept,
    appearance_deletion_auc, appearance_insertion_auc, motion_deletion_auc, motion_insertion_auc,
    area_to_keep_prediction, regions_per_kept_frame, staticness, share_on_moving_pixels, moving_pixel_area,
    centre_x, centre_y, kept_position, keep, motion_mask, informative, coalesce(baseline, 'blur') as baseline, stability
from latest_explain
where error is null
order by clip_id
