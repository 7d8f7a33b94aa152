-- One row per head, class and cue that was tested by editing clips, with the proven shortcuts first and the costliest
-- on top.
--
-- `recall_lost` is the share of the class's clips that are no longer recognised once the cue is removed.
-- `others_captured` is the share of other classes' clips that are taken for it once the cue is added. Both are net of a
-- control edit, while the three recalls and every figure of `sentence` are as observed. `proven` is never true of what a
-- class may rest on: the actor, or what is excused. `in_data` is false for a cue that does not mark the class's clips.
select head, class_name, cue_id, named_kind as kind, words as description, outcome = 'proven' as proven,
    removed.effect as recall_lost, removed.low as recall_lost_low, removed.high as recall_lost_high,
    added.effect as others_captured, added.low as others_captured_low, added.high as others_captured_high,
    removed.called_intact / removed.edited_clips as recall,
    removed.called_edited / removed.edited_clips as recall_without,
    removed.called_control / removed.edited_clips as recall_under_control,
    coalesce(added.q_value, removed.q_value) as q_value, removed.edited_clips as clips, added.edited_clips as other_clips,
    in_data,
    if(proven, concat_ws(' ',
        if(in_data, format('{} rests on {}.', class_name, words), format(
            'The model has a weakness: {} makes it answer {}, although that does not mark the class''s clips.',
            words, class_name
        )),
        case when in_data then format(
            if(removed.is_shown, 'Without it, recall falls from {} to {}{}.',
                'Recall is {} with it and {} without{}, which is too little evidence of a loss.'),
            observed(removed.called_intact, removed.edited_clips), observed(removed.called_edited, removed.edited_clips),
            coalesce(', against ' || observed(removed.called_control, removed.edited_clips) || ' under a control edit', '')
        ) end,
        case when added.is_shown then format(
            'Put onto other classes'' clips, it makes {} of them {}, against {} intact and {} under a control edit.',
            observed(added.called_edited, added.edited_clips), class_name,
            observed(added.called_intact, added.edited_clips), observed(added.called_control, added.edited_clips)
        ) end
    ), null) as sentence
from cue_findings
order by proven desc, greatest(recall_lost, others_captured) desc, cue_id
