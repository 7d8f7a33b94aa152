-- One row per labelled verb and noun: how common the pair is, and how well the verb is recognised with that noun.
select verb, noun, count(*) as clips,
    count(*) / sum(count(*)) over (partition by verb) as share_of_verb,
    count(*) / sum(count(*)) over (partition by noun) as share_of_noun,
    avg(intact.correct::integer) as verb_accuracy, avg(still.correct::integer) as still_verb_accuracy,
    avg(intact.label_precision) as intact_ap, avg(still.label_precision) as still_ap
from verb_noun_labels
left join (from probe_predictions where head = 'verb' and probe = 'intact') as intact using (clip_id)
left join (from probe_predictions where head = 'verb' and probe = 'still') as still using (clip_id)
group by verb, noun
order by verb, clips desc, noun
