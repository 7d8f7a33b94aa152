-- One row per explained clip and region (`actor`, `object`, `scene`): the `share` of the appearance mask that lies on
-- it in the kept frames, and its `area` in them, which is the share that chance would put there.
--
-- A clip in which no actor was found has no rows. `mask_coverage` counts those.
from (select clip_id, unnest(regions, recursive := true) from latest_shares where error is null)
semi join (from latest_explain where error is null) using (clip_id)
order by clip_id, region
