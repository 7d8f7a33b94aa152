-- One row per head, labelled class and kind of cue: whether it is proven, ruled out, not seen, allowed or undecided.
--
-- `ruled_out` means that the upper bounds of both directions lie under `min_cue_effect`, for every cue of the kind that
-- was seen. `effect_high` is the highest of them. `clips` and `source_groups` count what was edited with `cue_id`, the
-- cue that settles the row. `why` gives the reason, and for an undecided row what would decide it.
with classes as (select distinct head, class_name from class_labels),
ranked as (
    select head, class_name, shown_as as kind, cue_id, words, more_recordings, outcome as cue_outcome, open_cues.why,
        max(bound) over own as effect_high
    from cue_findings left join open_cues using (cue_id)
    window own as (partition by head, class_name, shown_as)
    qualify row_number() over (own order by list_position(['proven', 'undecided', 'allowed', 'ruled_out'], outcome),
        cost desc, bound desc, cue_id) = 1
),
sought as (
    select shown_as as kind, max(swaps) as swaps, bool_and(is_only_for_verbs) as is_only_for_verbs,
        bool_or(can_be_shortcut) as can_be_shortcut
    from cue_kinds where origin = 'pixels' group by shown_as
),
-- The masks' and the user's own cues are of no kind until they are tested.
unfinished as (
    select distinct head, class_name, 'region' as kind, true as is_unfinished
    from cue_proposals semi join classes using (head, class_name) where origin <> 'pixels' and not is_whole
),
cells as (
    select head, class_name, kind from classes cross join sought where head = 'verb' or not is_only_for_verbs
    union select head, class_name, kind from ranked
    union select head, class_name, kind from unfinished
),
excused as (
    select cells.*, string_agg(distinct reason, '; ' order by reason) as reason, true as is_excused
    from cells join excuses using (head, class_name) where coalesce(excuses.kind, cells.kind) = cells.kind group by all
),
edited as (
    select cue_id, count(distinct clip_id) as clips, count(distinct source_group) as source_groups from cue_gains group by cue_id
),
judged as (
    select head, class_name, kind, cue_id, effect_high, clips, source_groups,
        case
            when is_excused or can_be_shortcut is false then 'allowed'
            when cue_outcome = 'proven' then 'proven'
            when untested_classes.why is not null or is_unfinished then 'undecided'
            else coalesce(cue_outcome, if(swaps is null, 'not_seen', 'undecided'))
        end as outcome,
        case
            when is_excused then coalesce('Excused: ' || reason, 'Excused, with no reason given.')
            when can_be_shortcut is false then 'A class may rest on its actor.'
            when outcome = 'proven' then format('Editing {} changes the answers.', words)
            when untested_classes.why is not null then untested_classes.why
            when is_unfinished then 'A test of your own suspect, or of what the masks show, has failed or is unfinished. Repeat the command that gave it, with --retry-failed.'
            when outcome = 'ruled_out' then format('It costs at most {:.0f} points.', ceil(100 * effect_high))
            when outcome = 'not_seen' then 'It was looked for, and does not mark the class''s clips.'
            when cue_id is not null then ranked.why
            when coalesce(is_by_motion, true) then format(
                'Motion cannot part the {} in enough clips. Give --segmenter auto with its weights at hand, or masks of your own.', kind)
            else format(
                'The segmenter finds the {} in too few clips. Give masks of your own, or test it with --suspect-edits and excuse it.',
                if(is_only_for_verbs, 'object', 'actor'))
        end as reason_and_remedy,
        if(outcome = 'undecided', coalesce(untested_classes.more_recordings, ranked.more_recordings), null) as more
    from cells
    left join sought using (kind)
    left join ranked using (head, class_name, kind)
    left join unfinished using (head, class_name, kind)
    left join excused using (head, class_name, kind)
    left join untested_classes using (head, class_name)
    left join edited using (cue_id)
    left join class_parts using (head, class_name, swaps)
)
select head, class_name, kind, outcome, effect_high, coalesce(clips, 0)::integer as clips,
    coalesce(source_groups, 0)::integer as source_groups, reason_and_remedy as why, more as more_recordings, cue_id
from judged
order by head, class_name, kind
