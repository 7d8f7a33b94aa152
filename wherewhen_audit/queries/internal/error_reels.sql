-- A few explained errors of each cue, in pictures.
select explained_errors.*, error_reel
from (from latest_corrections where is_pictured) join stored_error_reel using (item_id, clip_id, settings_hash, attempt)
join (select proposal_id, name, cue_id from tried_cues) using (proposal_id, name)
join explained_errors using (cue_id, clip_id)
where error_reel is not null
qualify row_number() over (partition by cue_id order by edit desc, md5(clip_id)) <= 2
