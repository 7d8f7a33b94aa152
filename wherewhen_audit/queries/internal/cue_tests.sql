-- For each cue and direction: its effect, and whether that is shown.
--
-- Benjamini and Hochberg's correction runs over the cues of all classes that changed enough answers, either way, to
-- matter. That says nothing of the way, which is what is tested, so the many cues that a model ignores hide no other.
with cues as (
    select cue_id, max(source_groups) >= min_confirm_groups as has_groups, max(least_p_value) as least_p,
        if(has_groups and max(effect + 2 * contrary_share) >= min_cue_effect, max(p_value), null) as p
    from cue_effects cross join thresholds group by cue_id, min_confirm_groups, min_cue_effect
),
adjusted as (
    select cue_id, if(has_groups, coalesce(adjusted_p(p, list(p) over ()), 1), null) as q_value,
        if(has_groups, least_p * (1 + count(p) over ()), 1) as least_q
    from cues
),
shown as (
    -- A claim about one direction needs evidence of its own, from answers that changed in several groups.
    select cue_effects.* exclude (p_value, least_p_value), q_value, least_q,
        called_control is not null and low > 0 and witness_groups >= min_confirm_groups as is_shown
    from cue_effects join adjusted using (cue_id) cross join thresholds
)
select shown.* exclude (least_q), least_q <= false_discovery_rate as has_power,
    effect >= min_cue_effect and witness_groups >= min_confirm_groups and coalesce(q_value <= false_discovery_rate, false)
        and bool_or(is_shown and can_prove) over (partition by cue_id) as passed,
    high < min_cue_effect and source_groups >= min_confirm_groups as is_ruled_out
from shown cross join thresholds
