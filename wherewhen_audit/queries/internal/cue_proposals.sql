-- The proposals in force. One is whole if its trials are done, and none of its cues has lost over a tenth of them.
with lossy as (
    select proposal_id from latest_trial where error is not null or edited is not null
    group by proposal_id, name
    having count(distinct clip_id) filter (error is not null) > 0.1 * count(distinct clip_id)
)
select *, is_tried and proposal_id not in (from lossy) as is_whole from stored_proposals
