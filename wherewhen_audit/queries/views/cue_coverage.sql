-- One row per head and labelled class other than a noun: whether its cues were tested, and whether its clips could be
-- parted into actor and scene. Where they could not, neither kind was tested.
with tested as (
    select head, class_name, coalesce(bool_or(needs_layers), false) as parts_actor_from_scene
    from cue_proposals left join (select proposal_id, needs_layers from tried_cues) using (proposal_id)
    where origin = 'pixels' group by head, class_name having bool_and(is_whole)
)
select head, class_name, parts_actor_from_scene is not null as tested, parts_actor_from_scene
from (select distinct head, class_name from class_labels where head <> 'noun')
left join tested using (head, class_name)
order by head, class_name
