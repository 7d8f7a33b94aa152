-- In a scan, one row per held-out clip that has a likely relative in the training split: the most similar one.
--
-- The view `leak_pairs` also has those between two held-out splits, and says what `basis` means.
select clip_id, split, other_clip_id, similarity, basis, label, other_label from leak_pairs where other_split = 'train'
order by similarity desc, clip_id
