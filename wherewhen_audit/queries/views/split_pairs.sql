-- In a scan, one row per held-out split and earlier split: how many of its clips have a likely relative there.
select own.split, other.split as other_split, any_value(scanned) as scanned, count(clip_id) as leaked,
    count(*) filter (basis = 'copy') as copies
from (from split_turns join split_leaks using (split)) as own
join split_turns as other on other.turn < own.turn
left join leak_pairs on (leak_pairs.split, leak_pairs.other_split) = (own.split, other.split)
group by own.split, other.split, own.turn, other.turn
order by other.turn, own.turn
