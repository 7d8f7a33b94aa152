-- One row per planned clip: how far it got, and where it comes from.
--
-- A clip whose explanation failed is `failed`, but its screening still counts in the verdicts. So is one whose
-- video is absent, and only for that one is `present` false.
select clip_id,
    case
        when coalesce(screened.error, explained.error) is not null then 'failed'
        when explained.attempt is not null then 'explained'
        when screened.attempt is not null then 'screened'
        else 'pending'
    end as status,
    coalesce(screened.error, explained.error) as error,
    coalesce(screened.error_kind, explained.error_kind) as error_kind,
    frame_times, source_group, path, start_seconds, stop_seconds, labels, metadata,
    screened.error_kind is distinct from 'absent' as present
from stored_plan
left join latest_screen as screened using (clip_id)
left join latest_explain as explained using (clip_id)
order by clip_id
