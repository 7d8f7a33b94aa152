-- One row per explained clip, frame and cell of the appearance mask's grid. The masked clip shows only `kept` frames.
--
-- `x` and `y` are the cell's centre, as shares of the model's frame from the top left. `source_x` and `source_y` are
-- the same in the video's frame, and `seconds` is the frame's time in the video. `frame` counts from 0.
with frames as (
    select clip_id, grid_height, grid_width, appearance_levels, frame_times, crop_left, crop_top, crop_right, crop_bottom,
        unnest(range(len(keep)))::integer as frame, unnest(keep) as kept
    from explanation_details left join crops using (clip_id)
    left join (select clip_id, frame_times from latest_screen) using (clip_id)
),
cells as (
    select clip_id, frame, kept, frame_times[frame + 1] as seconds, grid_width, crop_left, crop_top,
        1 / grid_width as cell_width, 1 / grid_height as cell_height,
        (crop_right - crop_left) / grid_width as source_cell_width,
        (crop_bottom - crop_top) / grid_height as source_cell_height,
        unnest(frame_of(appearance_levels, frame, grid_height * grid_width)) as level,
        unnest(range(grid_height * grid_width))::integer as place
    from frames
)
select clip_id, frame, kept, level_value(level) as value,
    (place % grid_width + 0.5::double) * cell_width as x, (place // grid_width + 0.5::double) * cell_height as y,
    crop_left + (place % grid_width + 0.5::double) * source_cell_width as source_x,
    crop_top + (place // grid_width + 0.5::double) * source_cell_height as source_y,
    seconds, cell_width, cell_height, source_cell_width, source_cell_height
from cells
