-- Each labelled class whose cue tests are not all done, with the reason and the remedy.
with by_group as (
    select head, label_index as class_index, source_group, count(*) as clips,
        count(*) = any_value(group_clips) as is_only_class
    from (select *, count(distinct clip_id) over (partition by head, source_group) as group_clips from labelled_clips)
    group by head, label_index, source_group
),
own as (
    select head, class_index, sum(clips)::integer as clips, count(*) as source_groups, count_if(is_only_class) as alone
    from by_group group by all
),
heads as (
    select head, count(distinct clip_id) as head_clips, count(distinct source_group) as head_groups
    from labelled_clips group by head
),
classes as (
    select head, class_name, coalesce(clips, 0) as own_clips, coalesce(source_groups, 0) as own_groups,
        head_clips - own_clips < fewest_clips or head_groups - alone < fewest_groups as lacks_others,
        is_begun, head <> 'noun' and is_begun is null and (own_clips < fewest_clips or own_groups < fewest_groups) as is_small,
        fewest_clips, fewest_groups
    from (select distinct head, class_index, class_name from class_labels)
    anti join (from cue_coverage where tested) using (head, class_name)
    left join (select distinct head, class_name, true as is_begun from cue_proposals where origin = 'pixels')
        using (head, class_name)
    left join own using (head, class_index) left join heads using (head) cross join cue_limits
)
select head, class_name,
    if(is_small, greatest(fewest_groups - own_groups,
        ceil((fewest_clips - own_clips) * greatest(own_groups, 1) / greatest(own_clips, 1))), null)::integer as more_recordings,
    case
        when head = 'noun' then 'Nouns are not tested. Audit them under another head''s name, or give --excuse ''noun:*''.'
        when is_begun then 'Its cue tests have failed or are unfinished. Repeat the run''s command, with --retry-failed.'
        when is_small then format('It has {} from {}, and a test takes {} clips from {}. Add {} or more, or score any clips that were left out.',
            counted(own_clips, 'scored clip'), counted(own_groups, 'recording'), fewest_clips, fewest_groups,
            counted(more_recordings, 'recording'))
        when lacks_others then format('A test takes {} clips of other classes from {} recordings. Add some.', fewest_clips, fewest_groups)
        else 'Cue tests were skipped, or have not begun. Repeat the run''s command, without --skip-cues.'
    end as why
from classes
