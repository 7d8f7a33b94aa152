-- Where each class's appearance masks lie, and what is usual: the median of the other classes.
--
-- A mask that is almost empty points nowhere and is left out. The shares on moving pixels use only clips in which part
-- of the frame moves and part does not. `off_centre` says that the masks agree on a place that is neither the middle
-- nor the usual one: in first-person video, every class's masks gather on the hands.
with masks as (
    select head, label as class_name, centre_x, centre_y, staticness, share_on_moving_pixels, moving_pixel_area,
        moving_pixel_area between 0.01 and 0.8 as partly_moving
    from explanations join explanation_targets using (clip_id)
    where correct and informative is not false and visible_area >= 0.002
),
per_class as (
    select head, class_name, count(*) as mask_clips, count(*) filter (partly_moving) as moving_clips,
        avg(centre_x) as centre_x, avg(centre_y) as centre_y, avg(staticness) as staticness,
        sqrt((var_samp(centre_x) + var_samp(centre_y)) / count(*)) as centre_error,
        avg(share_on_moving_pixels) filter (partly_moving) as share_on_moving_pixels,
        avg(moving_pixel_area) filter (partly_moving) as moving_pixel_area
    from masks group by all
),
compared as (
    select *, median(share_on_moving_pixels) over other_classes as usual_share_on_moving_pixels,
        sqrt(pow(centre_x - 0.5, 2) + pow(centre_y - 0.5, 2)) as distance_from_middle,
        sqrt(
            pow(centre_x - median(centre_x) over other_classes, 2)
            + pow(centre_y - median(centre_y) over other_classes, 2)
        ) as distance_from_usual
    from per_class
    window other_classes as (
        partition by head rows between unbounded preceding and unbounded following exclude current row
    )
)
select *, mask_clips >= 3
    and least(distance_from_middle, distance_from_usual) >= greatest(0.15, 3 * centre_error) as off_centre
from compared
