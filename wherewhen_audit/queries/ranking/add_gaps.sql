-- How far the answer leads on each intact clip: over the next class, or in a multi-label head, from 0.
insert into clip_gaps
with entries as (
    select clip_id, settings_hash, attempt, unnest(scores, recursive := true) from score_batch
),
sorted as (
    select clip_id, head, multi_label, list_reverse_sort(logits) as logits
    from entries join ranked_clips using (clip_id, settings_hash, attempt, head)
    where probe = 'intact'
)
select clip_id, head, abs(logits[1]::double - if(multi_label, 0, logits[2])) from sorted;
