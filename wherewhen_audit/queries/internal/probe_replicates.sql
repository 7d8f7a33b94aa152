-- Separability under each probe, with no block left out (-1) and with each one.
select *, chance_precision(clips, clips + other_clips) as chance, above_chance(average_precision, chance) as separability
from class_replicates
where clips > 0 and other_clips > 0
