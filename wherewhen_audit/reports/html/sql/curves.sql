-- Mean deletion and insertion curves of each class.
with masks as (
    from all_explanations join explanation_targets using (clip_id)
    where is_current and correct and informative is not false
),
points as (
    select head, label, 'appearance' as mask, unnest(appearance_curve_areas) as share,
        unnest(appearance_deletion_curve) as deletion, unnest(appearance_insertion_curve) as insertion,
        appearance_deletion_auc as auc
    from masks
    union all
    select head, label, 'motion', unnest(range(len(keep))) / (len(keep) - 1),
        unnest(motion_deletion_curve), unnest(motion_insertion_curve), motion_deletion_auc
    from masks
),
means as (
    select head, label as class_name, mask, share::double as share, count(*) as clips,
        avg(deletion) as deletion, avg(insertion) as insertion, avg(auc) as auc
    from points group by all
)
select head, class_name, mask, max(clips) as clips, avg(auc) as deletion_auc,
    list(round(share, 3) order by share) as share,
    list(round(deletion, 2) order by share) as deletion, list(round(insertion, 2) order by share) as insertion
from means
group by head, class_name, mask
order by head, class_name, mask
