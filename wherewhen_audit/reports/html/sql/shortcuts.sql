-- Cues that were tested by editing clips.
select head, class_name, cue_id, kind, description, proven, why_not_proven,
    recall_lost, recall_lost_low, recall_lost_high,
    others_captured, others_captured_low, others_captured_high, q_value, recall, recall_without, recall_under_control,
    clips, other_clips, in_data, sentence
from shortcuts
order by proven desc, greatest(recall_lost, others_captured) desc, cue_id
