-- One row per head, class and probe: how well the class's score separates its clips from all the others.
--
-- `separability` is average precision corrected for chance: 0 at chance, 1 when perfect. `margin` is the gap in mean
-- log-odds between the class's clips and the others. `survival` is the share of both that is left under the probe.
select head, class_name, probe, class_sizes.clips, average_precision, chance, separability, margin, survival,
    recall, mean_probability
from probe_replicates
join class_sizes using (head, class_index)
join class_recalls using (head, class_index, probe)
where left_out = -1
order by head, class_name, list_position(['intact', 'still', 'blurred_still', 'reversed', 'shuffled'], probe)
