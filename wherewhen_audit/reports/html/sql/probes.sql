-- Scores under each probe.
with commonest as (
    from class_transitions
    qualify row_number() over (partition by head, class_name, probe order by clips desc, becomes) = 1
)
select head, class_name, probe, average_precision, chance, recall, becomes, share as becomes_share
from class_separability left join commonest using (head, class_name, probe)
order by head, class_name, list_position(['intact', 'still', 'blurred_still', 'reversed', 'shuffled'], probe)
