-- The five commonest nouns of each verb.
select 'verb' as head, verb as class_name, noun, clips,
    share_of_verb, share_of_noun, verb_accuracy, still_verb_accuracy
from verb_by_noun
qualify row_number() over (partition by verb order by clips desc, noun) <= 5
order by verb, clips desc, noun
