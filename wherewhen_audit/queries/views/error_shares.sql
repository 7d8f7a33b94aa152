-- One row per proven cue that wrong clips were edited with: the share of its head's errors that it explains.
--
-- `candidates` are the errors that were given the cue's class, or are of it. Where only some were `tried`, `share` is
-- scaled up. `by_control_alone` counts those that the control puts right and the edit does not, as chance would.
with tried as (
    select cue_id, is_added, count(*) as tried, count_if(is_explained) as explained, count_if(is_contrary) as contrary
    from tried_errors group by all
),
candidates as (select head, class_name, cue_id, is_added, count(*) as candidates from candidate_errors group by all),
errors as (select head, count(*) as errors from predictions where not correct group by head)
select head, class_name, cue_id, description, errors, sum(candidates)::integer as candidates, sum(tried)::integer as tried,
    sum(explained)::integer as explained, sum(contrary)::integer as by_control_alone,
    sum(explained * candidates / tried) / errors as share
from candidates left join tried using (cue_id, is_added) join errors using (head)
join (select cue_id, description from shortcuts) using (cue_id)
group by head, class_name, cue_id, description, errors having sum(tried) > 0
order by share desc, cue_id
