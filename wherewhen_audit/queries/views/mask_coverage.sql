-- One row per head and class with masks: how many there are, and how many of them are left out, and why.
--
-- The mean mask leaves out the `misclassified` and the `uninformative`. The shares also leave out those `without_actor`,
-- and the `unmeasured`, whose clips are not segmented. The rest are `measured`.
select head, label as class_name, count(*) as masks,
    count(*) filter (fate = 'misclassified') as misclassified, count(*) filter (fate = 'uninformative') as uninformative,
    count(*) filter (fate = 'without_actor') as without_actor, count(*) filter (fate = 'unmeasured') as unmeasured,
    count(*) filter (fate = 'measured') as measured
from mask_fates
group by head, label
order by head, class_name
