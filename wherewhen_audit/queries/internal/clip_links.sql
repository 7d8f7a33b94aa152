-- Each pair of related clips, in both directions where their look relates them.
select clip_id, unnest(links, recursive := true) from stored_relatives
