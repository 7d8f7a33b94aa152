-- A row can be stored twice while its part is being compacted; it counts once.
create or replace temp table probe_log_odds as
select clip_number, group_number, label_index, label_indices, log_odds
from clip_log_odds join ranked_clips using (clip_number, head)
where head = $head and probe = $probe and clip_log_odds.rowid in (
    select min(rowid) from clip_log_odds where head = $head and probe = $probe group by clip_number
);
