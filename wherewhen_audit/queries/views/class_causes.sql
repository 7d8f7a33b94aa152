-- One row per suspected or proven shortcut: its likely cause (`object`, `source`, `fixed_region`, `coarse_context` or `unclear`),
-- with a figure and a sentence that states it. Drawn from correctly classified clips only.
--
-- `basis` names the evidence that decided: `edits` (the cue tests), `nouns`, `metadata`, `blur` or `masks`. The
-- columns after it hold all of the evidence, whichever decided. docs/causes.md gives the rule.
with evidence as (
    -- A fit is the share of the model's precision on stills that the nouns, or the source, would give by themselves.
    select *, (noun_precision - chance) / still_gain as noun_fit,
        if(source_share >= 0.7, (source_precision - chance) / still_gain, 0) as source_fit,
        -- With a noun head, a mask must show the object whatever the verb rests on.
        exists (from model_classes where head = 'noun') as masks_serve_noun
    from cause_probes
    semi join (
        select head, class_name from class_verdicts where suspected_shortcut
        union all select head, class_name from cause_edits where proven
    ) using (head, class_name)
    left join cause_nouns using (head, class_name)
    left join cause_sources using (head, class_name)
    left join cause_masks using (head, class_name)
    left join cause_edits using (head, class_name)
    left join cue_coverage using (head, class_name)
),
decided as (
    select *, case
        when edit_cause is not null then 'edits'
        when clips = 0 then 'no_clips'
        when noun_fit >= 0.5 and noun_fit >= source_fit - 0.05 then 'noun'
        when source_fit >= 0.5 then 'source'
        when tested then 'no_edit'
        when off_centre and coalesce(share_on_moving_pixels, 0) < 0.7 then 'place'
        when blur_survival >= 0.5 then 'blur'
        when moving_clips >= 2 and share_on_moving_pixels < 0.5 then 'unmoving'
        when moving_clips >= 2 and masks_serve_noun
            and share_on_moving_pixels <= least(0.75, usual_share_on_moving_pixels - 0.1)
            and usual_share_on_moving_pixels is not null then 'beside_object'
        when moving_clips >= 2 and above_chance(share_on_moving_pixels, moving_pixel_area) >= 0.3
            and not masks_serve_noun then 'moving'
        when coalesce(mask_clips, 0) < 2 then 'no_masks'
        else 'scattered'
    end as rule
    from evidence
),
worded as (
    select *, case rule
        when 'edits' then (edit_cause, 'edits', edit_effect, edit_sentence)
        when 'no_edit' then ('unclear', 'blur', blur_survival, format('No cue that was tested changes enough of its answers. '
            || 'A blurred frame keeps {:.0f}% of its separability.', 100 * blur_survival))
        when 'noun' then ('object', 'nouns', noun_precision, format(
            'It follows the object, above all "{}": {:.0f}% of the clips with its nouns have this label, '
            || 'against {:.0f}% of all clips.', top_noun, 100 * noun_precision, 100 * chance))
        when 'source' then ('source', 'metadata', source_share, format(
            'It comes from one source: {:.0f}% of its recognised clips have {} "{}", against {:.0f}% of the clips of '
            || 'other classes.', 100 * source_share, source_column, source_value, 100 * source_share_elsewhere))
        when 'place' then ('fixed_region', 'masks', distance_from_middle, format(
            'Its masks point to one place: in {} clips they gather towards the {}, {:.0f}% of the frame''s width from '
            || 'its middle.', mask_clips,
            concat_ws(' ', case when centre_y < 0.4 then 'top' when centre_y > 0.6 then 'bottom' end,
                case when centre_x < 0.4 then 'left' when centre_x > 0.6 then 'right' end),
            100 * distance_from_middle))
        when 'blur' then ('coarse_context', 'blur', blur_survival, format(
            'Coarse context, such as colour or layout, is enough: one heavily blurred frame keeps {:.0f}% of its '
            || 'separability.', 100 * blur_survival))
        when 'unmoving' then ('fixed_region', 'masks', 1 - share_on_moving_pixels, format(
            'Its masks point to a detail of the scene: in {} clips, {:.0f}% of the mask lies on pixels that do not '
            || 'move.', moving_clips, 100 * (1 - share_on_moving_pixels)))
        when 'beside_object' then ('fixed_region', 'masks', 1 - share_on_moving_pixels, format(
            'Its masks take in a detail of the scene as well as the object: in {} clips, {:.0f}% of the mask lies on '
            || 'pixels that do not move, against {:.0f}% in a typical class.',
            moving_clips, 100 * (1 - share_on_moving_pixels), 100 * (1 - usual_share_on_moving_pixels)))
        when 'moving' then ('object', 'masks', share_on_moving_pixels, format(
            'Its masks point to the object or person that moves: in {} clips, {:.0f}% of the mask lies on the '
            || '{:.0f}% of the frame that moves.', moving_clips, 100 * share_on_moving_pixels, 100 * moving_pixel_area))
        when 'no_clips' then ('unclear', null, null, 'None of its clips is classified correctly.')
        else ('unclear', 'blur', blur_survival, format(
            'Coarse context is not enough: a blurred frame keeps {:.0f}% of its separability. {}', 100 * blur_survival,
            if(rule = 'no_masks', 'It has too few masks to say where; run again with a higher --masks-per-class.',
                'Its masks do not single out the object or the scene.')))
    end::struct(cause varchar, basis varchar, figure double, sentence varchar) as finding
    from decided
)
select head, class_name, finding.cause, finding.figure, finding.sentence, finding.basis,
    clips, coalesce(mask_clips, 0) as mask_clips, blur_survival, noun_precision, top_noun,
    source_column, source_value, source_share, share_on_moving_pixels, staticness, centre_x, centre_y
from worded
order by head, class_name
