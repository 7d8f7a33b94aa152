-- In a scan, one row per split: how many of its clips have a likely relative in the training split.
select metadata['split'] as split, count(*) as clips, count(inferred_group) as scanned,
    count(distinct inferred_group) as inferred_groups,
    if(metadata['split'] in ('train', ''), null, count(other_clip_id)) as leaked
from stored_plan left join inferred_groups using (clip_id) left join leaks using (clip_id)
where exists (from stored_relatives)
group by metadata['split']
order by metadata['split'] <> 'train', 1
