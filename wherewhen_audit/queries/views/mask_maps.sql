-- One row per explained clip: its appearance mask's mean over the kept frames, as a list of the grid's cells, row by
-- row. The macro `likeness` compares two of them.
select clip_id, grid_height, grid_width, kept_mean(appearance_levels, keep) as map from mask_levels
