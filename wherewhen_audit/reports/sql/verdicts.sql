-- Verdict and appearance reliance of every class.
select head, class_name, verdict, suspected_shortcut, excused,
    round(appearance_reliance, 4) as appearance_reliance,
    round(reliance_low, 4) as reliance_low, round(reliance_high, 4) as reliance_high,
    q_value, round(accuracy, 4) as accuracy, clips, source_groups
from class_verdicts
order by suspected_shortcut desc, head = 'noun', appearance_reliance is null,
    if(suspected_shortcut, reliance_low, appearance_reliance) desc, clips desc, head, class_name
