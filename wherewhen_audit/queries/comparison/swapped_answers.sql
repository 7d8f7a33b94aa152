-- The edits that both runs made with a cue that either proves, and whether each model kept the clip's label.
select distinct a.head, a.source_group, id_a, clip_id, draw,
    if(a.head in (from multi_label_heads), (a.edited_lead > 0) <> is_added, a.edited_answer = labels[a.head]) as is_right_a,
    if(a.head in (from multi_label_heads), (b.edited_lead > 0) <> is_added, b.edited_answer = labels[a.head]) as is_right_b
from trials_a as a
join trials_b as b using (clip_id, is_added, draw)
join changes on (id_a, id_b) = (a.cue_id, b.cue_id)
join shared_plan using (clip_id)
where a.donor_clip_id is not distinct from b.donor_clip_id and labels[a.head] is not null
    and is_right_a is not null and is_right_b is not null  -- an earlier release stored no answers
