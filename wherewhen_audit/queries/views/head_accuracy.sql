-- One row per head: top-1 accuracy on the intact labelled clips, and its mean over classes.
with per_class as (
    select head, count(*) as labelled, count_if(correct) as hits
    from predictions where label is not null group by head, label
)
select head, sum(labelled)::integer as clips, count(*) as classes, sum(hits) / sum(labelled) as accuracy,
    avg(hits / labelled) as mean_class_accuracy
from per_class
group by head
order by head
