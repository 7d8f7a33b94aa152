-- One row per stage and kind of failure, with an example. The view `clips` has each clip's own message.
with failed as (
    select 'screen' as stage, clip_id, error_kind, error from latest_screen
    union all select 'explain', clip_id, error_kind, error from latest_explain
    union all select 'confirm', clip_id, error_kind, error from latest_confirm
)
select stage, error_kind, count(*) as clips, min(clip_id) as example_clip_id, arg_min(error, clip_id) as example_error
from failed
where error is not null
group by all
order by clips desc, stage, error_kind
