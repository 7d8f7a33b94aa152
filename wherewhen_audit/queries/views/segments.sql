-- One row per segmented clip: whether its actor was found, and how. `run.segments` gives the masks themselves.
--
-- `found_by` is `given`, `network` or `motion`. The areas are shares of the model's frames.
select clip_id, found_by, coalesce(list_contains(parts, swaps), false) as is_parted, actor_area, object_area, error
from latest_segment left join (select swaps from cue_kinds where is_scene) on true
order by clip_id
