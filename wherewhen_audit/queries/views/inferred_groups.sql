-- In a scan, one row per scanned clip: the group that its relatives, and any annotated groups, join it to.
select clip_id, inferred_group, count(*) over (partition by inferred_group) as group_clips
from stored_relatives
order by clip_id
