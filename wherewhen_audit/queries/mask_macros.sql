-- How a stored mask is laid out: see `schemas/mask_codec.py`.
create macro level_value(level) as level::double * level / 65025;

-- `starts` has the position of each kept frame's first cell.
create macro mean_of_frames(levels, starts, cells) as list_transform(
    range(cells), lambda cell: list_avg(list_transform(starts, lambda start: level_value(levels[start + cell])))
);

create macro kept_mean(levels, keep) as mean_of_frames(
    levels, list_where(range(1, len(levels) + 1, len(levels) // len(keep)), keep), len(levels) // len(keep)
);

-- Along one axis: how much of a cell's weight lies before `edge`, once the grid is upsampled to pixels. That spreads it
-- in a triangle up to the neighbouring centres, and evenly from an outer centre to the border.
create macro triangle_before(cells) as
    case when cells <= -1 then 0 when cells >= 1 then 1 else 0.5 + cells * (1 - abs(cells) / 2) end;

create macro weight_before(edge, centre, size) as case
    when edge <= size / 2 or edge >= 1 - size / 2 then clamp((edge - centre) / size + 0.5, 0, 1)
    else triangle_before((edge - centre) / size)
end;

create macro weight_between(start, stop, centre, size) as
    weight_before(stop, centre, size) - weight_before(start, centre, size);

create macro share_between(cell, box_left, box_top, box_right, box_bottom) as sum(
    cell.value * weight_between(box_left, box_right, cell.x, cell.cell_width)
    * weight_between(box_top, box_bottom, cell.y, cell.cell_height)
) / nullif(sum(cell.value) filter (box_left + box_top + box_right + box_bottom is not null), 0);

create macro in_crop(side, centre, size, source_centre, source_size) as
    centre + (side - source_centre) * size / source_size;

-- Pixels, or a width and a height, would give a share that looks right and is not.
-- A frame whose box is NULL is left out, as is one that has no box to join with.
create macro if_box(box_left, box_top, box_right, box_bottom, share) as case
    when bool_or(box_right > 2 or box_bottom > 2 or box_right < box_left or box_bottom < box_top) then error(
        'A box is its left, top, right and bottom, as shares of the frame from 0 to 1. Divide pixels by video_width '
        'and video_height of the view crops.'
    )
    else share
end;

-- An aggregate over rows of `mask_cells`, each given whole: the share of their sum that lies in the box. Its sides are
-- shares of the model's frame.
create macro share_in_box(cell, box_left, box_top, box_right, box_bottom) as
    if_box(box_left, box_top, box_right, box_bottom, share_between(cell, box_left, box_top, box_right, box_bottom));

-- The same, for sides that are shares of the video's frame.
create macro share_in_source_box(cell, box_left, box_top, box_right, box_bottom) as if_box(box_left, box_top, box_right, box_bottom, share_between(
    cell,
    in_crop(box_left, cell.x, cell.cell_width, cell.source_x, cell.source_cell_width),
    in_crop(box_top, cell.y, cell.cell_height, cell.source_y, cell.source_cell_height),
    in_crop(box_right, cell.x, cell.cell_width, cell.source_x, cell.source_cell_width),
    in_crop(box_bottom, cell.y, cell.cell_height, cell.source_y, cell.source_cell_height)
));

-- The cosine of two maps of `mask_maps`: 1 if they differ only in strength, and 0 if they do not overlap. It is NULL if
-- one is empty, or if their grids differ.
create macro likeness(map_a, map_b) as case
    when len(map_a) = len(map_b) and list_max(map_a) > 0 and list_max(map_b) > 0
    then list_cosine_similarity(map_a, map_b)
end;
