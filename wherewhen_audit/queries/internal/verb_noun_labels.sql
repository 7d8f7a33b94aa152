-- The planned clips that have both labels.
select clip_id, source_group, labels['verb'] as verb, labels['noun'] as noun
from stored_plan
where verb is not null and noun is not null
