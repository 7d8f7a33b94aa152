-- The correctly classified clips of each class, ranked by how well they show its verdict (`shows_rank`) or contradict
-- it (`contradicts_rank`). Rank 1 is the best; filter on `explained` for clips with masks.
--
-- `survival` is the share of the clip's precision that it keeps under the worst of still, reversed and shuffled.
-- High survival shows an `appearance` verdict, low survival a `motion` verdict, and the class's median any other.
with per_clip as (
    select clip_id, head, label as class_name, source_group,
        max(label_probability) filter (probe = 'intact') as intact_probability,
        max(label_probability) filter (probe = 'still') as still_probability,
        min(label_precision) filter (probe in ('still', 'reversed', 'shuffled'))
            / max(label_precision) filter (probe = 'intact') as share_kept,
        if(share_kept > 1, 1, share_kept) as survival
    from probe_predictions
    group by all
    having bool_or(correct and probe = 'intact')
),
scored as (
    select per_clip.*, verdict, case verdict
        when 'appearance' then [survival, still_probability]
        when 'motion' then [-survival, -still_probability]
        else [-abs(survival - median(survival) over (partition by head, class_name)), intact_probability]
    end as support
    from per_clip join class_verdicts using (head, class_name)
)
select head, class_name, verdict, clip_id, clip_id in (select clip_id from explanations where informative is not false) as explained,
    row_number() over (partition by head, class_name order by support desc, clip_id) as shows_rank,
    row_number() over (partition by head, class_name order by support, clip_id desc) as contradicts_rank,
    survival, intact_probability, still_probability, source_group
from scored
order by head, class_name, shows_rank
