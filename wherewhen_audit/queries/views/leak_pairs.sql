-- In a scan, one row per held-out clip and earlier split in which it has a likely relative: the most similar one.
--
-- The splits' order is `train`, `val` and `dev` with their like, and then any others by name. `basis` is `copy` where the two also move
-- alike, `look` for another cut of one recording, and `group` where only their annotated source group relates them.
with placed as (
    select clip_id, split, turn, array_to_string(map_values(labels), ' ') as label, path
    from stored_plan join split_turns on split = metadata['split']
)
select own.clip_id, own.split, nullif(own.label, '') as label,
    other_clip_id, other.split as other_split, nullif(other.label, '') as other_label,
    similarity::double as similarity, basis, own.path, other.path as other_path
from clip_links
join placed as own using (clip_id)
join placed as other on other.clip_id = other_clip_id
where other.turn < own.turn
qualify row_number() over (
    partition by own.clip_id, other.split order by basis = 'copy' desc, similarity desc, basis = 'group', other_clip_id
) = 1
order by similarity desc, own.clip_id, other_split
