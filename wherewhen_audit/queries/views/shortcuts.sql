-- One row per head, class and cue that was tested by editing clips, with the proven shortcuts first and the costliest
-- on top.
--
-- `recall_lost` is the share of the class's clips that are no longer recognised once the cue is removed.
-- `others_captured` is the share of other classes' clips that are taken for it once the cue is added. Both are net of a
-- control edit, while the three recalls and every figure of `sentence` are as observed. `proven` is never true of what a
-- class may rest on: the actor, or what is excused. `in_data` is false for a cue that does not mark the class's clips.
-- `why_not_proven` is `too_small` or `too_little_evidence` for a cue that fails the test. For one that passes, it is
-- `allowed`, `removal_alone`, `other_classes_cue` or `same_cause`.
select head, class_name, cue_id, shown_as as kind,
    named as description, outcome = 'proven' as proven,
    removed.effect as recall_lost, removed.low as recall_lost_low, removed.high as recall_lost_high,
    added.effect as others_captured, added.low as others_captured_low, added.high as others_captured_high,
    removed.called_intact / removed.edits as recall,
    removed.called_edited / removed.edits as recall_without,
    removed.called_control / removed.edits as recall_under_control,
    coalesce(added.q_value, removed.q_value) as q_value, removed.edited_clips as clips, added.edited_clips as other_clips,
    in_data,
    if(proven, concat_ws(' ',
        if(in_data, format('{} rests on {}.', class_name, if(swaps is null, words, regexp_replace(named, '^the ', 'its '))), format(
            'The model has a weakness: {} makes it answer {}, although that does not mark the class''s clips.',
            words, class_name
        )),
        case when in_data then format(
            case
                when swaps is null and removed.is_shown then 'Without it, recall falls from {} to {}{}.'
                when swaps is null then 'Recall is {} with it and {} without{}, which is too little evidence of a loss.'
                when removed.is_shown and removed.gross_effect > 0
                    then if(is_scene, 'On', 'With') || ' other classes'' ' || parts || ', recall falls from {} to {}{}.'
                else 'Recall is {} with it and {} with other classes'' ' || parts || '{}'
                    || if(removed.is_shown, '.', ', which is too little evidence of a loss.')
            end,
            observed(removed.called_intact, removed.edits), observed(removed.called_edited, removed.edits),
            coalesce(', against ' || observed(removed.called_control, removed.edits)
                || if(swaps is null, ' under a control edit', ' with those of its own other recordings'), '')
        ) end,
        case when added.is_shown then format(
            if(swaps is null, 'Put onto other classes'' clips, it makes {} of them {}, against {} intact and {} under a control edit.',
                'Given its ' || parts || ', {} of other classes'' clips are called {}, against {} intact and {} with those of their own class.'),
            observed(added.called_edited, added.edits), class_name,
            observed(added.called_intact, added.edits), observed(added.called_control, added.edits)
        ) end,
        if(removed.edits > removed.edited_clips or added.is_shown and added.edits > added.edited_clips,
            'A clip counts once for each of its swaps.', null)
    ), null) as sentence,
    case
        when proven then null
        when not coalesce(removed.passed or added.passed, false) then if(
            greatest(recall_lost, others_captured) >= (select min_cue_effect from thresholds), 'too_little_evidence', 'too_small')
        when outcome = 'allowed' then 'allowed'
        when not passed then 'removal_alone'
        when is_borrowed then 'other_classes_cue'
        else 'same_cause'
    end as why_not_proven
from (
    select *, words || coalesce(', ' || phrase || ' (a model''s guess)', '') as named, if(is_scene, 'background', swaps) || 's' as parts
    from cue_findings
)
order by proven desc, greatest(recall_lost, others_captured) desc, cue_id
