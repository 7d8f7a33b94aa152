-- The share of each class's motion masks that keep each frame.
select head, class_name, max(clips) as clips, list(round(kept_share, 2) order by frame) as kept_share
from motion_timing
group by head, class_name
order by head, class_name
