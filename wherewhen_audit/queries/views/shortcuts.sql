-- One row per head, class and cue that was tested by editing clips, with the proven shortcuts first and the costliest
-- on top.
--
-- `recall_lost` is the share of the class's clips that are no longer recognised once the cue is removed.
-- `others_captured` is the share of other classes' clips that are taken for it once the cue is added. Both are net of a
-- control edit. `proven` is never true of what a class may rest on: the actor, or an excused class's look.
-- The table `cue_kinds` says what proves each kind.
with effects as (
    select tried_cues.*, removed, added,
        -- Any removal does damage, so it counts only if adding the cue at least raises the class's logit.
        removal_proves and removed.passed and added.moves_the_lead and added.effect >= least_captured as is_missed,
        greatest(if(is_missed, removed.effect, 0), if(added.passed, added.effect, 0)) as cost,
        cost > 0 as passed
    from tried_cues
    left join cue_tests as removed on removed.cue_id = tried_cues.cue_id and not removed.is_added
    left join cue_tests as added on added.cue_id = tried_cues.cue_id and added.is_added
),
named as (
    select effects.*,
        coalesce(is_named_by_nouns and head = 'verb' and noun_precision >= 0.5, false) as is_object,
        -- Colours that go with one kitchen or site are those of its scene.
        words_by_source is not null and source_column <> 'source_group' and source_share >= 0.7
            and source_share_elsewhere <= 0.15 as is_of_one_source,
        case when is_object then 'object' when is_of_one_source then 'scene' else shown_as end as named_kind,
        case
            when is_object then format('the object that is handled, above all "{}"', top_noun)
            when is_of_one_source then format('{} of {} "{}"', words_by_source, source_column, source_value)
            else description
        end as words,
        -- A background brings along its colours, its blur and traces of an overlay. It must do clearly more than they do.
        -- Of two classes, it also covers up the other's.
        is_scene and cost < min_cue_effect + coalesce(max(cost) filter (passed and travels_with_scene)
            over (partition by head, if(head_classes = 2, '', class_name)), -1)
        -- What the masks show is a finding only if it is none of the others.
        or origin = 'masks' and can_be_shortcut
            and bool_or(passed and can_be_shortcut and origin <> 'masks') over (partition by head, class_name)
            as is_explained
    from effects
    left join class_sources using (head, class_name)
    left join class_nouns using (head, class_name)
    join (select head, count(*) as head_classes from cue_coverage group by head) using (head)
    cross join thresholds
),
judged as (
    select *, passed and (can_be_shortcut or is_object) and not is_explained and is_excused is null as proven
    from named left join (select *, true as is_excused from excused_classes) using (head, class_name)
)
select head, class_name, cue_id, named_kind as kind, words as description, proven,
    removed.effect as recall_lost, removed.low as recall_lost_low, removed.high as recall_lost_high,
    added.effect as others_captured, added.low as others_captured_low, added.high as others_captured_high,
    removed.called_intact as recall, least(removed.q_value, added.q_value) as q_value,
    removed.edited_clips as clips, added.edited_clips as other_clips,
    if(proven, concat_ws(' ',
        format('{} {} {}.', class_name, if(removed.effect >= 0.1 or not is_trigger, 'rests on', 'is triggered by'), words),
        if(removed.effect >= 0.1, format('Without it, recall falls from {:.0f}% to {:.0f}%.',
            100 * removed.called_intact, 100 * (removed.called_intact - removed.effect)), null),
        if(added.effect >= 0.1, format('Put onto other classes'' clips, it makes {:.0f}% of them {}.',
            100 * added.effect, class_name), null)
    ), null) as sentence
from judged
order by proven desc, greatest(recall_lost, others_captured) desc, cue_id
