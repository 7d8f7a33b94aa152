-- One row per edited clip and head: what the former command `confirm` measured, and each edit's effect beyond its
-- moved-region control. No new run has rows here.
--
-- `erase_effect`: how much further the probability falls when the masked region is erased.
-- `paste_effect`: how much further it rises in other classes' clips when the region is pasted into them.
with entries as (
    select clip_id, region_area, donor_clip_ids, unnest(edits, recursive := true)
    from latest_confirm where error is null
)
select clip_id, head, labels[head] as label, class_name as predicted, label = predicted as correct,
    erased_control_probability::double - erased_probability as erase_effect,
    pasted_probability::double - pasted_control_probability as paste_effect,
    intact_probability, erased_probability, erased_control_probability,
    donor_probability, pasted_probability, pasted_control_probability,
    region_area, donor_clip_ids, source_group
from entries join stored_plan using (clip_id) join model_classes using (head, class_index)
order by clip_id, head
