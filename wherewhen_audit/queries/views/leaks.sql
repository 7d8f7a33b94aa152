-- In a scan, one row per clip outside the training split that has a likely relative inside it: the most similar one.
--
-- `basis` is `copy` where the two also move alike, `look` for another cut of one recording, and `group` where only
-- their annotated source group relates them.
with splits as (
    select clip_id, metadata['split'] as split from stored_plan
)
select own.clip_id, own.split, other_clip_id, similarity::double as similarity, basis
from clip_links
join splits as own using (clip_id)
join splits as other on other.clip_id = other_clip_id
where own.split not in ('train', '') and other.split = 'train'
qualify row_number() over (partition by own.clip_id order by basis = 'copy' desc, similarity desc, basis = 'group', other_clip_id) = 1
order by similarity desc, own.clip_id
