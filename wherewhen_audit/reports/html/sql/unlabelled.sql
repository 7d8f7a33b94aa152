-- What the model calls the clips that have no label, with its most confident clip of each class.
with answers as (
    select *, clip_id in (select clip_id from explanations where informative is not false) as explained
    from predictions where label is null
)
select head, predicted as class_name, count(*) as clips, avg(probability) as mean_probability,
    first(clip_id order by explained desc, probability desc, clip_id) as clip_id, bool_or(explained) as explained
from answers
group by head, predicted
order by head = 'noun', clips desc, head, class_name
