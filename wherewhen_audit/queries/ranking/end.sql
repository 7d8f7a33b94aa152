create or replace table clip_ranks as
select clip_id, head, probe, source_group, label_index, predicted_index, probability, clip_precisions.log_odds,
    precision
from clip_precisions
join (select distinct clip_number, probe, predicted_index, probability from clip_log_odds) using (clip_number, probe)
join ranked_clips using (clip_number);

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
