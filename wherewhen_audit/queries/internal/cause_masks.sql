-- Where each class's appearance masks lie. A mask that is almost empty points nowhere and is left out.
--
-- `off_centre` says that the masks agree on a place well away from the middle, where actors and objects tend to be.
-- The shares on moving pixels use only clips in which part of the frame moves and part does not.
with masks as (
    select head, label as class_name, centre_x, centre_y, staticness, share_on_moving_pixels, moving_pixel_area,
        moving_pixel_area between 0.01 and 0.8 as partly_moving
    from explanations join explanation_targets using (clip_id)
    where correct and visible_area >= 0.002
),
per_class as (
    select head, class_name, count(*) as mask_clips, count(*) filter (partly_moving) as moving_clips,
        avg(centre_x) as centre_x, avg(centre_y) as centre_y, avg(staticness) as staticness,
        sqrt(var_samp(centre_x) + var_samp(centre_y)) as centre_spread,
        avg(share_on_moving_pixels) filter (partly_moving) as share_on_moving_pixels,
        avg(moving_pixel_area) filter (partly_moving) as moving_pixel_area
    from masks group by all
),
placed as (
    select *, sqrt(pow(centre_x - 0.5, 2) + pow(centre_y - 0.5, 2)) as distance from per_class
)
select * exclude (distance),
    mask_clips >= 3 and distance >= greatest(0.15, 3 * centre_spread / sqrt(mask_clips)) as off_centre
from placed
