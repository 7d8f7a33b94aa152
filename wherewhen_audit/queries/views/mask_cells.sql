-- One row per explained clip, frame and cell of the appearance mask's grid. The masked clip shows only `kept` frames.
--
-- `x` and `y` are the cell's centre, as shares of the model's frame from the top left. `source_x` and `source_y` are
-- the same in the video's frame, and `seconds` is the frame's time in the video. `frame` counts from 0.
with frames as (
    select *, frame * grid_height * grid_width as cells_before, frame_times[frame + 1] as seconds
    from (select *, unnest(range(len(keep)))::integer as frame, unnest(keep) as kept from mask_levels)
)
select clip_id, frame, kept, level_value(appearance_levels[cells_before + place]) as value, x, y,
    crop_left + x * crop_width as source_x, crop_top + y * crop_height as source_y, seconds,
    cell_width, cell_height, cell_width * crop_width as source_cell_width, cell_height * crop_height as source_cell_height
from frames cross join mask_grid
