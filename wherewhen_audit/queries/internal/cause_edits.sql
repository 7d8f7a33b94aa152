-- Each class's costliest proven shortcut, or else an actor whose look changes the answers, under the name that
-- `class_causes` has for its kind.
select head, class_name, proven, greatest(recall_lost, others_captured) as edit_effect,
    coalesce(sentence, format('No shortcut is proven. Put onto other classes'' clips, {} makes {:.0f}% of them {}.',
        description, 100 * others_captured, class_name)) as edit_sentence,
    case
        when kind in ('overlay', 'region') then 'fixed_region' when kind = 'scene' then 'source'
        when kind in ('object', 'actor') then 'object' else 'coarse_context'
    end as edit_cause
from shortcuts
where proven or (kind = 'actor' and cue_id in (select cue_id from cue_tests where passed and is_added))
qualify row_number() over (partition by head, class_name order by proven desc, edit_effect desc, cue_id) = 1
