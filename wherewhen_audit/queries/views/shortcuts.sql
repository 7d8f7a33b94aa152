-- One row per head, class and cue that was tested by editing clips, with the proven shortcuts first and the costliest
-- on top.
--
-- `recall_lost` is the share of the class's clips that are no longer recognised once the cue is removed.
-- `others_captured` is the share of other classes' clips that are taken for it once the cue is added. Both are net of a
-- control edit. `proven` is never true of what a class may rest on: the actor, or an excused class's look.
with effects as (
    select tried_cues.* exclude (trials), removed, added,
        -- Any removal does damage, so it counts only if adding the cue at least raises the class's logit. What replaces
        -- a background or an actor comes from another class, and may bring that class's shortcut along.
        -- A filter touches every pixel, so adding it must change some answers too.
        removed.passed and added.moves_the_lead and kind not in ('scene', 'actor')
            and (kind <> 'quality' or added.effect >= 0.05) as removal_proves,
        greatest(if(removal_proves, removed.effect, 0), if(added.passed, added.effect, 0)) as cost,
        cost > 0 as passed
    from tried_cues
    left join cue_tests as removed on removed.cue_id = tried_cues.cue_id and not removed.is_added
    left join cue_tests as added on added.cue_id = tried_cues.cue_id and added.is_added
),
named as (
    select effects.*,
        -- Colours that go with one kitchen or site are those of its scene.
        source_column <> 'source_group' and source_share >= 0.7 and source_share_elsewhere <= 0.15 as has_one_source,
        case
            when kind = 'actor' and head = 'verb' and noun_precision >= 0.5 then 'object'
            when kind = 'colour' and has_one_source then 'scene'
            else kind
        end as named_kind,
        case
            when named_kind = 'object' then format('the object that is handled, above all "{}"', top_noun)
            when named_kind = 'scene' and has_one_source then format(
                '{} of {} "{}"', if(kind = 'scene', 'the background', 'the colours'), source_column, source_value)
            else description
        end as words,
        -- A background brings along its colours, its blur and traces of an overlay. It must do clearly more than they do.
        -- Of two classes, it also covers up the other's.
        kind = 'scene' and cost < min_cue_effect + coalesce(max(cost) filter (passed and kind in ('colour', 'quality', 'overlay'))
            over (partition by head, if(head_classes = 2, '', class_name)), -1)
        -- What the masks show is a finding only if it is none of the others.
        or name = 'region' and bool_or(passed and kind <> 'actor' and stage <> 'mask_cues') over (partition by head, class_name)
            as is_explained
    from effects
    left join class_sources using (head, class_name)
    left join class_nouns using (head, class_name)
    join (select head, count(*) as head_classes from cue_coverage group by head) using (head)
    cross join thresholds
),
judged as (
    select *, passed and named_kind <> 'actor' and not is_explained and is_excused is null as proven
    from named left join (select *, true as is_excused from excused_classes) using (head, class_name)
)
select head, class_name, cue_id, named_kind as kind, words as description, proven,
    removed.effect as recall_lost, removed.low as recall_lost_low, removed.high as recall_lost_high,
    added.effect as others_captured, added.low as others_captured_low, added.high as others_captured_high,
    removed.called_intact as recall, least(removed.q_value, added.q_value) as q_value,
    removed.edited_clips as clips, added.edited_clips as other_clips,
    if(proven, concat_ws(' ',
        format('{} {} {}.', class_name, if(removed.effect >= 0.1 or name <> 'shake', 'rests on', 'is triggered by'), words),
        if(removed.effect >= 0.1, format('Without it, recall falls from {:.0f}% to {:.0f}%.',
            100 * removed.called_intact, 100 * (removed.called_intact - removed.effect)), null),
        if(added.effect >= 0.1, format('Put onto other classes'' clips, it makes {:.0f}% of them {}.',
            100 * added.effect, class_name), null)
    ), null) as sentence
from judged
order by proven desc, greatest(recall_lost, others_captured) desc, cue_id
