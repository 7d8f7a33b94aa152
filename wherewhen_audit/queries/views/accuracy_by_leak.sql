-- In a run with --groups-from, one row per head and side: top-1 accuracy on the clips that have a relative in the
-- training split, and on the clean ones.
select head, try_cast(metadata['is_leaked'] as boolean) as is_leaked, count(*) as clips, avg(correct::integer) as accuracy
from predictions
where label is not null and is_leaked is not null
group by all
order by head, is_leaked
