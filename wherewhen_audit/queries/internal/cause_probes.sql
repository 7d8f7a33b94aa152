-- How each class's correctly classified clips fare as a still, and as a blurred still.
--
-- `blur_survival` is the verdicts' survival, taken over those clips alone: the lesser of what is left of their
-- precision and of their margin over the other classes' clips.
with per_probe as (
    select head, class_name, probe, count(*) filter (correct) as clips,
        count(*) / sum(count(*)) over (partition by head, probe) as chance,
        avg(precision) filter (correct) as mean_precision,
        avg(log_odds) filter (correct) - avg(log_odds) as lead_over_class
    from cause_clips join clip_ranks using (clip_id, head)
    where probe in ('intact', 'still', 'blurred_still')
    group by head, class_name, probe
),
per_class as (
    select head, class_name, per_probe.clips, per_probe.chance,
        max(mean_precision) filter (probe = 'intact') - per_probe.chance as intact_gain,
        max(mean_precision) filter (probe = 'still') - per_probe.chance as still_gain,
        max(mean_precision) filter (probe = 'blurred_still') - per_probe.chance as blurred_gain,
        max(margin + lead_over_class) filter (probe = 'intact') as intact_margin,
        max(margin + lead_over_class) filter (probe = 'blurred_still') as blurred_margin
    from per_probe join class_separability using (head, class_name, probe)
    group by head, class_name, per_probe.clips, per_probe.chance
)
select head, class_name, clips, chance, greatest(still_gain, 0.01) as still_gain,
    clamp(least(blurred_gain / greatest(intact_gain, 0.01), blurred_margin / clamp(0.6 * intact_margin, 0.01, 5)), 0, 1)
        as blur_survival
from per_class
