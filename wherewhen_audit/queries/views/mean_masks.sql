-- One row per head, class and cell: the mean of `mask_maps` over the informative masks of its correctly classified
-- clips.
with maps as (
    select head, label, kept_mean(appearance_levels, keep) as map
    from mask_levels join explanation_targets using (clip_id)
    semi join (from explanations where informative is not false) using (clip_id)
    where correct
)
select head, label as class_name, x, y, avg(map[place]) as value, count(*) as clips
from maps cross join mask_grid
group by head, label, x, y
order by head, class_name, y, x
