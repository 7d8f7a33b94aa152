-- One row per screened clip: the video's size in pixels, and the model's frame as shares of it. Padding lies outside
-- 0 to 1.
--
-- For a torch Dataset, the video is the item. A run of format 1 or 2 has NULL until it is resumed.
select clip_id, unnest(coalesce(latest_screen.crop, later.crop))
from latest_screen
left join (select clip_id, any_value(crop) as crop from stored_shares group by clip_id) as later using (clip_id)
where error is null
