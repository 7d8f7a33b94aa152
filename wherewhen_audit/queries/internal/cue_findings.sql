-- One row per tried cue, with its two directions, the kind that it is reported as, and its outcome.
-- The table `cue_kinds` says what proves each kind.
with effects as (
    select tried_cues.*, removed, added,
        -- Any removal does damage, so for some kinds it counts less, or not at all, unless adding the cue changes answers too.
        removal_proves and removed.passed and added.effect >= least_captured
            and (added.effect >= min_cue_effect / 2 or removed.effect >= lone_removal_factor * min_cue_effect - 1e-9) as is_missed,
        greatest(if(is_missed, removed.effect, 0), if(added.passed, added.effect, 0)) as cost,
        cost > 0 as passed, greatest(if(in_data, removed.high, null), added.high) as bound
    from tried_cues
    left join cue_tests as removed on removed.cue_id = tried_cues.cue_id and not removed.is_added
    left join cue_tests as added on added.cue_id = tried_cues.cue_id and added.is_added
    cross join thresholds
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
)
select *,
    case
        when not (can_be_shortcut or is_object) or list_has_any(excused_kinds, ['', named_kind, if(is_object, '', shown_as)]) then 'allowed'
        when passed and not is_explained then 'proven'
        when added.is_ruled_out and (removed.is_ruled_out or not in_data) then 'ruled_out'
        else 'undecided'
    end as outcome
from named
left join (select head, class_name, list(coalesce(kind, '')) as excused_kinds from excuses group by all)
    using (head, class_name)
