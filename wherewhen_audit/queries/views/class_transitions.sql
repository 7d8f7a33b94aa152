-- What each class turns into: one row per head, class, probe and predicted class, over the clips that the model gets
-- right when they are intact.
select head, label as class_name, probe, predicted as becomes, count(*) as clips,
    count(*) / sum(count(*)) over (partition by head, label, probe) as share
from probe_predictions
semi join (from probe_predictions where probe = 'intact' and correct) using (clip_id, head)
where probe <> 'intact'
group by head, label, probe, predicted
order by head, class_name, probe, clips desc, becomes
