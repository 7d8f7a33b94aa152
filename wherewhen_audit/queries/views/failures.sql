-- One row per stage and kind of failure, with an example. The view `clips` has each clip's own message.
select stage, error_kind, count(distinct clip_id) as clips, min(clip_id) as example_clip_id,
    arg_min(error, clip_id) as example_error
from latest_outcomes
where error is not null
group by all
order by clips desc, stage, error_kind
