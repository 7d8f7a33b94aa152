-- One row per head, class and cue whose trials are done, with what its kind declares.
select proposal_id, cue_proposals.origin, source, head, class_name,
    head || ':' || class_name || ':' || latest_propose.name as cue_id, latest_propose.name, description, sha256,
    in_data is not false as in_data, shows_on_actor is not false as shows_on_actor, has_fixed_sample,
    cue_kinds.* exclude (name, origin, words)
from latest_propose join cue_proposals on item_id = proposal_id join cue_kinds using (saved_as)
where represents and is_tried
