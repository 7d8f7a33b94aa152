-- In a scan, one row per scanned clip: the group that its relatives, and any annotated groups, join it to.
--
-- `is_compared` is false for a clip in which only cards and blank frames were seen.
select clip_id, inferred_group, count(*) over (partition by inferred_group) as group_clips,
    coalesce(is_compared, true) as is_compared
from stored_relatives
order by clip_id
