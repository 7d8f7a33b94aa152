-- How well its nouns alone pick out each class. A clip scores the class's share of the clips that have its noun in the
-- other source groups, so a noun seen in one group predicts nothing. Without a label, the model's own noun stands in.
with nouns as (
    select clip_id, coalesce(labels['noun'], nullif(stored_plan.metadata['noun'], ''), predicted) as noun
    from stored_plan left join (from predictions where head = 'noun') using (clip_id)
),
scored as (
    select head, class_name, noun, correct,
        count(*) over (partition by head, class_name) / count(*) over (partition by head) as class_share,
        count(*) over (partition by head, noun, class_name)
            - count(*) over (partition by head, noun, class_name, source_group) as in_class,
        count(*) over (partition by head, noun) - count(*) over (partition by head, noun, source_group) as in_all
    from naming_clips left join nouns using (clip_id)
),
per_noun as (
    select head, class_name, noun, count(*) as clips,
        sum(if(noun is not null and in_all > 0, in_class / in_all, class_share)) as score
    from scored where correct group by all
)
select head, class_name, sum(score) / sum(clips) as noun_precision,
    first(noun order by noun is null, score desc, noun) as top_noun
from per_noun
group by all
having top_noun is not null
