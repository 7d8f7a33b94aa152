-- One row per head, class and cell: the mean of `mask_maps` over the informative masks of its correctly classified
-- clips.
with maps as (
    select head, label, grid_height, grid_width, kept_mean(appearance_levels, keep) as map
    from explanation_details join explanation_targets using (clip_id)
    where correct and informative is not false
),
cells as (
    select head, label, grid_height, grid_width, unnest(map) as value, unnest(range(len(map))) as place from maps
)
select head, label as class_name, (place % grid_width + 0.5::double) / grid_width as x,
    (place // grid_width + 0.5::double) / grid_height as y, avg(value) as value, count(*) as clips
from cells
group by head, label, grid_height, grid_width, place
order by head, class_name, y, x
