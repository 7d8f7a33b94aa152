-- Each labelled class of which no clip is on disk.
select head, class_name from class_labels join clips using (clip_id) group by head, class_name having not bool_or(present)
