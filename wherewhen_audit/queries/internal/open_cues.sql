-- For each cue that is undecided: why, and what would decide it, by the direction with the higher bound.
-- `more_recordings` counts those that the class itself lacks.
with turns as (
    select item_id as proposal_id, turns.name, turn.is_added, count(*) as clips_at_hand
    from (select item_id, name, saved_as, unnest(tried_on) as turn from latest_propose) as turns
    join cue_kinds using (saved_as) left join latest_segment on latest_segment.clip_id = turn.clip_id
    where swaps is null or latest_segment.clip_id is null or list_contains(parts, swaps) group by all
),
tried as (
    select proposal_id, name, is_added, count(*) as clips_tried from latest_trial where not is_control group by all
),
worst as (
    select *, if(in_data and bound = removed.high, removed, added) as side
    from cue_findings where outcome = 'undecided'
),
sized as (
    select worst.*, min_cue_effect, clips_tried, clips_at_hand > clips_tried as has_more_clips,
        -- How many independent clips would settle it, if the shares stayed as they are.
        if(side.effect >= min_cue_effect,
            9 * (side.effect + 2 * side.contrary_share) / side.effect ** 2,
            3.84 * (min_cue_effect * (1 - min_cue_effect) + 2 * side.contrary_share)
                / greatest(min_cue_effect - side.gross_effect, 0.001) ** 2
        ) as needed,
        greatest(1, min_confirm_groups - side.source_groups,
            ceil(side.source_groups * (needed / side.independent_clips - 1))) as lacking,
        format('The effect of {} lies between {:.0f} and {:.0f} points, on {} of {} from {}.', words,
            floor(100 * greatest(side.low, 0)), ceil(100 * side.high), counted(side.edited_clips, 'clip'),
            if(side.is_added, 'other classes', 'the class'), counted(side.source_groups, 'recording')) as bounds
    from worst cross join thresholds
    left join turns on (turns.proposal_id, turns.name, turns.is_added) = (worst.proposal_id, worst.name, side.is_added)
    left join tried on (tried.proposal_id, tried.name, tried.is_added) = (worst.proposal_id, worst.name, side.is_added)
),
caused as (
    select *, 'Test it with an edit of your own (--suspect-edits), and excuse it if that is ruled out.' as by_hand,
        case
            when added.high is null or in_data and removed.high is null then 'unedited'
            when is_borrowed then 'borrowed'
            when passed then 'explained'
            when not side.is_added and (side.passed or not removal_proves and side.gross_effect >= min_cue_effect)
                then 'removal'
            when side.gross_effect >= min_cue_effect and side.effect < min_cue_effect then 'control'
            when has_fixed_sample then 'fixed'
            when needed > 200 then 'near'
            -- A recording counts as about four clips at most, and the first round has met every one that it could.
            when has_more_clips and (side.source_groups = side.edited_clips or needed < 3.5 * side.source_groups)
                then 'budget'
            else 'recordings'
        end as cause
    from sized
)
select cue_id, if(cause = 'recordings' and not side.is_added, lacking, null)::integer as more_recordings,
    case cause
        when 'unedited' then format('Clips could not be edited both ways to test {}. {}', words, by_hand)
        when 'explained' then format(
            'Editing {} changes answers, but another cue that comes with it may be the cause. Repair that one and audit again, or excuse both.', words)
        when 'borrowed' then format(
            'Swapping {} changes answers only with some other classes, whose own cues the swap takes in or out. Repair those and audit again, or excuse it.', words)
        when 'removal' then format(
            'Recall is {} with {} and {} without, but adding it to other clips proves nothing, so the edit itself may do the damage. {}',
            observed(side.called_intact, side.edits), words, observed(side.called_edited, side.edits), by_hand)
        when 'control' then format(
            'Editing {} changes answers, but so does the control edit. {}', words, by_hand)
        when 'budget' then format('{} Repeat the run''s command with --cue-clips {} --rule-out-below {}.', bounds,
            least(greatest(2 * clips_tried, usual_clips), most_clips), min_cue_effect)
        when 'fixed' then format('{} Repeat the run''s command, which now lets the sample grow.', bounds)
        when 'near' then format(
            '{} The estimate is so near to {:.0f} that it would take over 200 recordings. Excuse it, or choose another min_cue_effect.',
            bounds, 100 * min_cue_effect)
        else format('{} About {}{} would decide it.', bounds, counted(lacking::integer, 'more recording'),
            if(side.is_added, ' of other classes', ''))
    end as why
from caused cross join cue_limits
