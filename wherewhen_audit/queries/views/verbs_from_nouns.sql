-- One row per verb: how well the noun label alone predicts it, with no model and no video.
--
-- A clip is scored by the verb's share of its noun's clips in the other source groups, so a noun seen once predicts
-- nothing. `predictability` is the mean of that score corrected for the verb's frequency: 1 if its nouns give it away.
with scored as (
    select verb, noun,
        count(*) over (partition by verb) / count(*) over () as verb_share,
        count(*) over (partition by verb, noun) - count(*) over (partition by verb, noun, source_group) as with_verb,
        count(*) over (partition by noun) - count(*) over (partition by noun, source_group) as with_noun
    from verb_noun_labels
),
per_noun as (
    select verb, noun, verb_share, count(*) as pairs, sum(if(with_noun > 0, with_verb / with_noun, verb_share)) as score
    from scored group by all
)
select verb, sum(pairs)::integer as clips, above_chance(sum(score) / sum(pairs), verb_share) as predictability,
    first(noun order by pairs desc, noun) as top_noun, max(pairs) / sum(pairs) as top_noun_share,
    count(*) as nouns, verb_share
from per_noun
group by verb, verb_share
order by predictability desc, verb
