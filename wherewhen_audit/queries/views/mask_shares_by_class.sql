-- One row per head, class and region: the mean `share` and `area` of `mask_shares`, over the informative masks of its
-- correctly classified clips, with 95% intervals over source groups.
--
-- `excess` is the share less the area, so 0 is chance. With one source group there is no interval.
with by_group as (
    select head, label, region, count(*) as clips, sum(share) as share, sum(area) as area
    from mask_shares join mask_fates using (clip_id)
    where fate = 'measured'
    group by head, label, region, source_group
),
means as (
    select head, label as class_name, region, sum(clips)::integer as clips, count(*) as source_groups,
        sum(share) / sum(clips) as share, sum(area) / sum(clips) as area,
        margin_95(list(share), list(clips)) as share_margin, margin_95(list(share - area), list(clips)) as excess_margin
    from by_group group by head, label, region
)
select head, class_name, region, clips, source_groups,
    share, clamp(share - share_margin, 0, 1) as share_low, clamp(share + share_margin, 0, 1) as share_high,
    area, share - area as excess,
    clamp(excess - excess_margin, -1, 1) as excess_low, clamp(excess + excess_margin, -1, 1) as excess_high
from means
order by head, class_name, region
