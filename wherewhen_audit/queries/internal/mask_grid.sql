-- The cells of the grid that all of a run's masks share. `place` is the position in a frame's list, from 1.
select place + 1 as place, (place % grid_width + 0.5::double) / grid_width as x,
    (place // grid_width + 0.5::double) / grid_height as y, 1 / grid_width as cell_width, 1 / grid_height as cell_height
from (select grid_height, grid_width, unnest(range(grid_height * grid_width)) as place from (from mask_index limit 1))
