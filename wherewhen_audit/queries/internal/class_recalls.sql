-- Top-1 results by class and probe. `kappa` is Cohen's, for the class against all others: 0 for a constant guess.
with own as (
    select head, probe, label_index as class_index, count(*) as clips, count_if(predicted_index = label_index) as hits,
        avg(probability) as mean_probability
    from clip_ranks group by head, probe, label_index
),
winners as (
    select head, probe, predicted_index as class_index, count(*) as wins from clip_ranks group by all
),
named as (
    select head, probe, class_index, clips + other_clips as total,
        if(head in (from multi_label_heads), positives, wins) as guesses
    from class_replicates left join winners using (head, probe, class_index)
    where left_out = -1
)
select head, class_index, probe, hits / clips as recall, mean_probability,
    2 * (hits - clips * coalesce(guesses, 0) / total)
        / nullif(clips + coalesce(guesses, 0) - 2 * clips * coalesce(guesses, 0) / total, 0) as kappa
from own left join named using (head, probe, class_index)
