-- One row per head: top-1 accuracy on the intact labelled clips, and its mean over classes.
--
-- In a multi-label head, a clip is right if all its labels are, and the mean is that of the labels' recall.
with per_class as (
    select head, avg(list_contains(
        if(head in (from multi_label_heads), string_split(predicted, '|'), [predicted]), class_name
    )::integer) as recall
    from predictions join class_labels using (clip_id, head) group by head, class_name
),
per_head as (
    select head, count(*)::integer as clips, avg(correct::integer) as accuracy
    from predictions where label is not null group by head
)
select head, clips, count(*) as classes, accuracy, avg(recall) as mean_class_accuracy
from per_head join per_class using (head)
group by all
order by head
