-- One row per labelled clip, head and probe: the model's answer on the edited clip, and how the label fared.
--
-- `label_precision` is the label's share of the clips that score at least as high for it as this one.
-- Its mean over a class is the class's average precision.
select clip_id, clip_ranks.head, probe, labelled.class_name as label, answer.class_name as predicted,
    label_index = predicted_index as correct, probability as label_probability,
    precision as label_precision, source_group
from clip_ranks
join model_classes as labelled on (labelled.head, labelled.class_index) = (clip_ranks.head, label_index)
left join model_classes as answer on (answer.head, answer.class_index) = (clip_ranks.head, predicted_index)
