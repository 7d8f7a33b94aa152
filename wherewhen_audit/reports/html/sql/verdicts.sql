-- Verdict and appearance reliance of every class that has a clip on disk.
select head, class_name, verdict, suspected_shortcut, excused,
    appearance_reliance, reliance_low, reliance_high, q_value, accuracy, clips, source_groups, why_no_verdict
from class_verdicts anti join absent_classes using (head, class_name)
order by (head, class_name) in (select (head, class_name) from shortcuts where proven) desc,
    suspected_shortcut desc, head = 'noun', appearance_reliance is null,
    if(suspected_shortcut, reliance_low, appearance_reliance) desc, clips desc, head, class_name
