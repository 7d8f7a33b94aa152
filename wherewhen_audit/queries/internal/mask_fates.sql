-- Whether each mask counts for its class's mean mask and shares, and if not, the first reason why.
select clip_id, head, label, source_group,
    case
        when not correct then 'misclassified'
        when not informative then 'uninformative'
        when regions is null then 'unmeasured'
        when len(regions) = 0 then 'without_actor'
        else 'measured'
    end as fate
from explanation_targets join explanations using (clip_id) left join latest_shares using (clip_id)
where label is not null
