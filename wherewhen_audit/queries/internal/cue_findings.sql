-- One row per tried cue, with its outcome.
with costs as (
    select cue_costs.*, coalesce(list_has_any(excused_kinds, ['', shown_as]), false) as is_excused
    from cue_costs
    left join (select head, class_name, list(coalesce(kind, '')) as excused_kinds from excuses group by all)
        using (head, class_name)
),
named as (
    select costs.*, borrowed.cue_id is not null as is_borrowed,
        -- A kitchen or a site that the class alone has is a better name than a guess.
        case
            when is_scene and source_column <> 'source_group' and source_share >= 0.7 and source_share_elsewhere <= 0.15
                then format('{} of {} "{}"', description, source_column, source_value)
            else description
        end as words,
        -- One cause gives one finding. A background brings along its marks, colours and blur, so it is a finding only if
        -- it does over twice what they do. It takes an artefact off whole, which that one's own edit cannot, so it waits
        -- until a proven one is repaired, whatever their sizes.
        is_scene and coalesce(
            max(if(is_artefact and not is_excused, 1, cost))
                filter (passed and in_data and travels_with_scene and shows_on_actor)
                over (partition by head, class_name) >= cost / 2, false)
        -- Colours that the actor does not share are those of the background.
        or not shows_on_actor and coalesce(
            max(cost) filter (passed and is_scene and borrowed.cue_id is null) over (partition by head, class_name) >= cost / 2, false)
        -- What the masks show is a finding only if it is none of the others.
        or origin = 'masks' and can_be_shortcut
            and bool_or(passed and can_be_shortcut and origin <> 'masks' and borrowed.cue_id is null) over (partition by head, class_name)
            as is_explained,
        phrase
    from costs
    left join borrowed_cues as borrowed using (cue_id)
    left join class_sources using (head, class_name)
    left join (select proposal_id, name, phrase from latest_names) using (proposal_id, name)
)
select *,
    case
        when not can_be_shortcut or is_excused then 'allowed'
        when passed and not is_explained and not is_borrowed then 'proven'
        when is_ruled_out then 'ruled_out'
        else 'undecided'
    end as outcome
from named
