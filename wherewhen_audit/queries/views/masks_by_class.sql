-- One row per head and class: the mean figures of the informative mask pairs of its correctly classified clips.
select head, label as class_name, count(*) as clips,
    avg(appearance_area) as appearance_area, avg(visible_area) as visible_area, avg(staticness) as staticness,
    avg(share_on_moving_pixels) as share_on_moving_pixels, avg(moving_pixel_area) as moving_pixel_area,
    avg(kept_frames) as kept_frames, avg(kept_position) as kept_position,
    avg(prediction_kept::integer) as prediction_kept,
    avg(appearance_deletion_auc) as appearance_deletion_auc, avg(appearance_insertion_auc) as appearance_insertion_auc,
    avg(motion_deletion_auc) as motion_deletion_auc, avg(motion_insertion_auc) as motion_insertion_auc
from explanations join explanation_targets using (clip_id)
where correct and informative is not false
group by all
order by head, class_name
