-- One row per head and labelled class with a clip on disk: what it rests on, what it does not, what is unknown, and
-- what to do next. The class that matters most comes first.
--
-- `finding` is `shortcut`, `weakness`, `undecided`, `excused` or `cleared`, and NULL for a noun, which is not tested.
-- `rests_on`, `ruled_out`, `not_seen` and `undecided` name the kinds of cue with that outcome in `cue_outcomes`.
with proven as (
    select head, class_name, bool_or(in_data) as in_data, max(greatest(recall_lost, others_captured)) as cost,
        string_agg(description, '; ' order by greatest(recall_lost, others_captured) desc, cue_id) as proven_cues
    from shortcuts where proven group by head, class_name
),
outcomes as (
    select head, class_name,
        string_agg(kind, ', ' order by kind) filter (outcome = 'proven') as rests_on,
        string_agg(kind, ', ' order by kind) filter (outcome = 'ruled_out') as ruled_out,
        string_agg(kind, ', ' order by kind) filter (outcome = 'not_seen') as not_seen,
        string_agg(kind, ', ' order by kind) filter (outcome = 'undecided') as undecided,
        max(effect_high) filter (outcome = 'ruled_out') as ruled_out_below,
        first(why order by effect_high desc, kind) filter (outcome = 'undecided') as why_undecided,
        bool_and(outcome = 'allowed') as is_all_allowed
    from cue_outcomes group by head, class_name
)
select head, class_name,
    case
        when head = 'noun' then null
        when in_data then 'shortcut'
        when proven_cues is not null then 'weakness'
        when undecided is not null or is_all_allowed is null then 'undecided'
        when is_all_allowed then 'excused'
        else 'cleared'
    end as finding,
    rests_on, proven_cues, ruled_out, ruled_out_below, not_seen, if(head = 'noun', null, undecided) as undecided,
    case
        when finding in ('shortcut', 'weakness')
            then 'If the cue should not decide the class, train it out with run.augmented. If it should, excuse it.'
        when finding = 'undecided' then why_undecided
    end as next_step,
    verdict, suspected_shortcut as needs_no_motion, excused, appearance_reliance, reliance_low, reliance_high, q_value,
    why_no_verdict, accuracy, clips, source_groups
from class_verdicts
anti join absent_classes using (head, class_name)
left join proven using (head, class_name)
left join outcomes using (head, class_name)
order by head = 'noun', list_position(['shortcut', 'weakness', 'undecided', 'cleared', 'excused'], finding), cost desc,
    needs_no_motion desc, if(needs_no_motion, reliance_low, appearance_reliance) desc, clips desc, head, class_name
