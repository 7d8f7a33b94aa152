-- One row per head and labelled class: whether editing the masked region moves the prediction more than editing the
-- same region moved at random. `confirmation` is `confirmed`, `not_confirmed` or `untested`.
--
-- Either edit can confirm; `erase_confirms` and `paste_confirms` say which did. Correctly classified clips only.
-- Where its cues were tested, `confirmation` says instead whether one of them is a proven shortcut.
with edited as (
    select head, label as class_name, count(*) as clips, count(distinct source_group) as source_groups
    from clip_edits where correct group by all
)
select head, class_name,
    case
        when proven then 'confirmed'
        when tested then 'not_confirmed'
        when erase.passed or paste.passed then 'confirmed'
        when coalesce(erase.passed, paste.passed) is not null then 'not_confirmed'
        else 'untested'
    end as confirmation,
    coalesce(clips, 0) as clips, coalesce(source_groups, 0) as source_groups,
    erase.effect as erase_effect, erase.low as erase_low, erase.high as erase_high, erase.passed as erase_confirms,
    paste.effect as paste_effect, paste.low as paste_low, paste.high as paste_high, paste.passed as paste_confirms
from (select distinct head, class_name from class_labels)
left join edited using (head, class_name)
left join cause_edits using (head, class_name)
left join cue_coverage using (head, class_name)
left join (from edit_tests where edit = 'erase') as erase using (head, class_name)
left join (from edit_tests where edit = 'paste') as paste using (head, class_name)
order by head, class_name
