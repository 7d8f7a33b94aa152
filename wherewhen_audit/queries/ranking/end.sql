create or replace table clip_ranks as
select clip_id, head, probe, source_group, label_index, predicted_index, if(has_scores, probability, null) as probability,
    if(has_scores, clip_precisions.log_odds, null) as log_odds, if(has_scores, precision, null) as precision
from clip_precisions
join (select distinct clip_number, probe, predicted_index, probability from clip_log_odds) using (clip_number, probe)
join ranked_clips using (clip_number)
cross join model_output;

-- The logits of a model that gives only names merely mark its answers.
update class_replicates set average_precision = null, margin = null where not (from model_output);

drop table if exists tallies;
drop table if exists curves;
drop table if exists cutoffs;
drop table if exists probe_log_odds;
drop table clip_precisions;
drop table clip_log_odds;
drop table clip_gaps;
drop table head_scales;
drop table class_blocks;
drop table own_blocks;
drop table ranked_clips;
