-- Ranks the clips once for a chunk of classes, and from the counts derives the exact average precision with each block
-- left out. Only the class's own scores matter as cutoffs; tied clips share a cutoff.
create or replace temp table cutoffs as
select clip_number, label_index as class_index, log_odds[label_index + 1] as cutoff
from probe_log_odds
where label_index >= getvariable('chunk').first and label_index < getvariable('chunk').stop;

create or replace temp table tallies as
with slices as (
    select group_number, label_index, label_indices,
        log_odds[getvariable('chunk').first + 1:getvariable('chunk').stop] as slice
    from probe_log_odds
),
scored as (
    select group_number, label_index, label_indices, unnest(slice) as score,
        (getvariable('chunk').first + generate_subscripts(slice, 1) - 1)::integer as class_index
    from slices
),
blocked as (
    select class_index, coalesce(block, group_number % blocks) as block, label_index = class_index as own, score
    from scored
    join (from class_blocks where head = getvariable('chunk').head) using (class_index)
    left join (from own_blocks where head = getvariable('chunk').head) using (class_index, group_number)
    -- A clip with several labels has a row for each, and counts once for every class.
    where label_index = class_index or len(label_indices) = 1
        or (label_index = list_min(label_indices) and not list_contains(label_indices, class_index))
)
select blocked.class_index, block, coalesce(cutoff, '-inf') as cutoff,
    count(*)::integer as clips, count_if(own)::integer as own_clips,
    sum(score) as score_sum, sum(if(own, score, 0)) as own_score_sum, count_if(score > 0) as positives
from blocked
asof left join (select distinct class_index, cutoff from cutoffs) as steps
    on blocked.class_index = steps.class_index and score >= cutoff
group by all;

create or replace temp table curves as
with whole as (
    select class_index, cutoff, sum(clips)::integer as clips, sum(own_clips)::integer as own_clips,
        sum(score_sum) as score_sum, sum(own_score_sum) as own_score_sum, sum(positives) as positives
    from tallies group by all
),
left_outs as (
    select class_index, unnest(range(-1, blocks))::integer as block
    from class_blocks where head = getvariable('chunk').head
),
remaining as (
    select class_index, block, cutoff,
        whole.clips - coalesce(tallies.clips, 0) as clips,
        whole.own_clips - coalesce(tallies.own_clips, 0) as own_clips,
        whole.score_sum - coalesce(tallies.score_sum, 0) as score_sum,
        whole.own_score_sum - coalesce(tallies.own_score_sum, 0) as own_score_sum,
        whole.positives - coalesce(tallies.positives, 0) as positives
    from whole join left_outs using (class_index) left join tallies using (class_index, block, cutoff)
)
select *, sum(own_clips) over above / nullif(sum(clips) over above, 0) as precision
from remaining
window above as (partition by class_index, block order by cutoff desc rows unbounded preceding);

insert into class_replicates
select getvariable('chunk').head, class_index, getvariable('chunk').probe, block,
    sum(own_clips) as own, sum(clips - own_clips) as others,
    sum(own_clips * precision) / nullif(own, 0),
    sum(own_score_sum) / nullif(own, 0) - sum(score_sum - own_score_sum) / nullif(others, 0), sum(positives)
from curves
group by class_index, block;

insert into clip_precisions
select clip_number, getvariable('chunk').probe, cutoff, precision
from cutoffs join curves using (class_index, cutoff)
where block = -1;
