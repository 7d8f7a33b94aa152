-- For each class and kind of swap: how many of its clips were segmented, and how many of those have the part.
select head, class_name, swaps, count(*) as segmented_clips,
    count(*) filter (list_contains(parts, swaps)) as parted_clips, bool_or(found_by = 'motion') as is_by_motion
from class_labels join latest_segment using (clip_id)
cross join (select distinct swaps from cue_kinds where swaps is not null)
group by head, class_name, swaps
