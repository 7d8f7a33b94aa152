-- Example clips: two typical and one contrary for each class.
with candidates as (
    select *, abs(survival - median(survival) over (partition by head, class_name)) as distance
    from example_clips
    -- Clips with masks, where the class has any.
    qualify explained = bool_or(explained) over (partition by head, class_name)
),
cast_as as (
    select *, if(contradicts_rank = min(contradicts_rank) over class and count(*) over class > 1,
        'contrary', 'typical') as role
    from candidates
    window class as (partition by head, class_name)
),
spread as (
    select *, row_number() over (partition by head, class_name, role, source_group order by distance, clip_id) as repeat
    from cast_as
)
select head, class_name, role, clip_id, explained,
    survival, intact_probability, still_probability
from spread
qualify row_number() over (partition by head, class_name, role order by repeat, distance, clip_id) <= 2
order by head, class_name, role desc, distance, clip_id
