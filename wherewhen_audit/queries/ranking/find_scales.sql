-- Each head's logits are brought to a standard scale, at which the answer leads by 8 on average.
create or replace temp table head_scales as
select head, coalesce(8 / nullif(avg(gap), 0), 1) as scale from (select distinct * from clip_gaps) group by head;
