-- The clips by whose nouns and sources a cue is named: one row per labelled clip and verb or action head.
--
-- The evidence for a class comes from its `correct` clips. The others only say how common something is.
select clip_id, head, class_name, source_group, predicted_index = label_index as correct
from clip_ranks join model_classes using (head)
where probe = 'intact' and head <> 'noun' and class_index = label_index
