-- One row per wrong clip and proven cue that may be to blame: one of the class that was given, which the clip may have,
-- or one of its own class, which it may lack.
select cue_id, proposal_id, name, sha256, swaps, head, class_name, clip_id, label, predicted, class_name = label as is_added
from (from cue_findings where outcome = 'proven' and in_data and head not in (from multi_label_heads))
join (from predictions where not correct) using (head)
where class_name in (label, predicted)
