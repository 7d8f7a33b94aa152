-- The proposals in force. One is tried only while its rows are there, and whole if, besides, none of its cues has lost
-- over a tenth of its clips.
with per_cue as (
    select proposal_id, count(*) as trials,
        count(distinct clip_id) filter (error is not null)
            > 0.1 * count(distinct clip_id) filter (error is not null or edited is not null) as is_lossy
    from latest_trial group by proposal_id, name
),
stored as (select proposal_id, sum(trials) as stored_trials, bool_or(is_lossy) as is_lossy from per_cue group by all),
checked as (
    select * replace (
        is_tried and coalesce(stored_trials, 0) >= trials
        and proposal_id in (select item_id from latest_propose where error is null) as is_tried
    )
    from stored_proposals left join stored using (proposal_id)
)
select *, is_tried and is_lossy is not true as is_whole from checked
