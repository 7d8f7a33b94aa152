-- The jackknife leaves out blocks of whole source groups. A class deals its own groups in turn into at most 20
-- blocks, so that each block holds some of its clips; the other groups fall into the same blocks by their number.
create or replace temp table ranked_clips as
select *, row_number() over (order by head, clip_id, label_index)::integer as clip_number,
    list(label_index) over (partition by head, clip_id) as label_indices,
    dense_rank() over (partition by head order by md5(source_group))::integer as group_number
from labelled_clips;

create or replace temp table own_blocks as
select head, label_index as class_index, group_number,
    ((row_number() over (partition by head, label_index order by group_number) - 1) % 20)::integer as block
from ranked_clips
where label_index >= 0
group by head, label_index, group_number;

create or replace temp table class_blocks as
select head, class_index, max(block) + 1 as blocks from own_blocks group by all;

create or replace temp table clip_log_odds (
    clip_number integer, head varchar, probe varchar, predicted_index integer, probability double, log_odds float[]
);

create or replace temp table clip_gaps (clip_id varchar, head varchar, gap double);

create or replace temp table clip_precisions (clip_number integer, probe varchar, log_odds float, precision double);

create or replace table class_replicates (
    head varchar, class_index integer, probe varchar,
    left_out integer,  -- a block, or -1 for none
    clips integer, other_clips integer, average_precision double, margin double,
    positives integer  -- clips whose log-odds for the class are above 0
);
