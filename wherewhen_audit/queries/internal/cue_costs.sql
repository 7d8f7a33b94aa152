-- One row per tried cue, with its two directions, and its cost if it has passed the test.
-- The table `cue_kinds` says what proves each kind.
select tried_cues.*, removed, added,
    -- Any removal does damage, so for some kinds it counts less, or not at all, unless adding the cue changes answers too.
    removal_proves and removed.passed and added.effect >= least_captured
        and (added.effect >= min_cue_effect / 2 or removed.effect >= lone_removal_factor * min_cue_effect - 1e-9) as is_missed,
    greatest(if(is_missed, removed.effect, 0), if(added.passed, added.effect, 0)) as cost,
    cost > 0 as passed, greatest(if(in_data, removed.high, null), added.high) as bound,
    coalesce(added.is_ruled_out and (removed.is_ruled_out or not in_data), false) as is_ruled_out
from tried_cues
left join cue_tests as removed on removed.cue_id = tried_cues.cue_id and not removed.is_added
left join cue_tests as added on added.cue_id = tried_cues.cue_id and added.is_added
cross join thresholds
