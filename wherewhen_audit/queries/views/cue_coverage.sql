-- One row per head and labelled class other than a noun: whether its cues were tested, and whether enough of its clips
-- could be parted into actor and scene for that to be tested too. A clip that could not is left out of the swaps.
with tested as (
    select head, class_name, coalesce(bool_or(is_scene), false) as parts_actor_from_scene
    from cue_proposals left join (select proposal_id, is_scene from tried_cues) using (proposal_id)
    where origin = 'pixels' group by head, class_name having bool_and(is_whole)
)
select head, class_name, parts_actor_from_scene is not null as tested, parts_actor_from_scene, segmented_clips, parted_clips
from (select distinct head, class_name from class_labels where head <> 'noun')
left join tested using (head, class_name)
left join (from class_parts semi join (from cue_kinds where is_scene) using (swaps)) using (head, class_name)
order by head, class_name
