-- When in the clip the motion matters: one row per head, class and frame, over correctly classified clips.
--
-- `frame` counts from 0; `position` runs from 0 at the first frame to 1 at the last.
with frames as (
    select head, label, generate_subscripts(keep, 1) - 1 as frame, len(keep) as frame_count,
        unnest(keep) as kept, unnest(motion_mask) as weight
    from explanations join explanation_targets using (clip_id)
    where correct and informative is not false
)
select head, label as class_name, frame, frame / (frame_count - 1) as position, count(*) as clips,
    avg(kept::integer) as kept_share, avg(weight) as motion_mask
from frames
group by head, label, frame, frame_count
order by head, class_name, frame
