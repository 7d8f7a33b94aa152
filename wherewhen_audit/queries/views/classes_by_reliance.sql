-- The judged classes, from the most reliant on appearance to the least, with average precision under each probe.
with precisions as (
    select head, class_name,
        max(chance) filter (probe = 'intact') as chance_ap,
        max(average_precision) filter (probe = 'intact') as intact_ap,
        max(average_precision) filter (probe = 'still') as still_ap,
        max(average_precision) filter (probe = 'blurred_still') as blurred_still_ap,
        max(average_precision) filter (probe = 'reversed') as reversed_ap,
        max(average_precision) filter (probe = 'shuffled') as shuffled_ap
    from class_separability group by all
)
select head, class_name, verdict, suspected_shortcut, appearance_reliance, reliance_low, reliance_high, clips,
    precisions.* exclude (head, class_name)
from class_verdicts join precisions using (head, class_name)
where appearance_reliance is not null
order by appearance_reliance desc, reliance_low desc, head, class_name
