-- In a scan, one row per pair of copies and head in which their labels differ.
with labelled as (
    select clip_id, unnest(map_keys(labels)) as head, unnest(map_values(labels)) as label from stored_plan
)
select own.clip_id, other_clip_id, own.head, own.label, other.label as other_label, similarity::double as similarity
from clip_links
join labelled as own using (clip_id)
join labelled as other on other.clip_id = other_clip_id and other.head = own.head
where basis = 'copy' and own.clip_id < other_clip_id and own.label <> other.label
order by own.clip_id, other_clip_id, own.head
