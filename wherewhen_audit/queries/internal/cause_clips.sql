-- The clips that causes rest on: one row per labelled clip and verb or action head, with its precision under three
-- probes. The evidence for a class comes from its `correct` clips; the others only say how common something is.
select clip_id, head, label as class_name, source_group, bool_or(correct and probe = 'intact') as correct,
    max(label_precision) filter (probe = 'intact') as intact_precision,
    max(label_precision) filter (probe = 'still') as still_precision,
    max(label_precision) filter (probe = 'blurred_still') as blurred_precision
from probe_predictions
where head <> 'noun'
group by clip_id, head, label, source_group
