-- For a cue that changed answers, and each direction: a typical clip whose answer it changed, before and after.
select cue_id, head, clip_id, is_added, draw, donor_clip_id, reel
from latest_reels join stored_reel using (item_id, clip_id, settings_hash, attempt) join tried_cues using (proposal_id, name)
where reel is not null
qualify row_number() over (partition by item_id) = 1
