-- One row per head and labelled class other than a noun: whether its cues were tested, and whether its clips could be
-- parted into actor and scene. Where they could not, neither kind was tested.
with tested as (
    select head, class_index, list_contains([cue.name for cue in cues], 'scene') as parts_actor_from_scene
    from latest_cues where error is null
)
select head, class_name, parts_actor_from_scene is not null as tested, parts_actor_from_scene
from (select distinct head, class_index, class_name from class_labels where head <> 'noun')
left join tested using (head, class_index)
order by head, class_name
