-- Classes whose cues were tested.
select head, class_name, tested, parts_actor_from_scene, segmented_clips, parted_clips from cue_coverage order by head, class_name
