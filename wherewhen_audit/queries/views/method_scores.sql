-- One row per method that `evaluate` compares, seed, clip and measure, on the clips that every method finished.
--
-- A drop is the fall in the predicted class's probability when the top tenth of pixels, or the top quarter of frames,
-- is removed (`without`) or is all that is left (`only`). Appearance follows the noun and motion the verb, if any.
with evaluated as (
    select * from all_explanations where evaluated is not null and error is null
    qualify count(*) over (partition by clip_id) = (select count(evaluated) from stored_settings)
), drops as (
    select clip_id, settings_hash,
        first(intact_probability - without_appearance_probability order by head <> 'noun', head <> 'action', place)
            as drop_without_appearance,
        first(intact_probability - only_appearance_probability order by head <> 'noun', head <> 'action', place)
            as drop_only_appearance,
        first(intact_probability - without_motion_probability order by head <> 'verb', head <> 'action', place)
            as drop_without_motion,
        first(intact_probability - only_motion_probability order by head <> 'verb', head <> 'action', place)
            as drop_only_motion
    from (
        select clip_id, settings_hash, generate_subscripts(targets, 1) as place, unnest(targets, recursive := true)
        from evaluated
    )
    group by all
), measures as (
    select method, (settings ->> 'seed')::bigint as seed, min(evaluated) over (partition by method) as method_order,
        clip_id, prediction_kept::double as prediction_kept, kept_frames::double as kept_frames,
        model_seconds::double as seconds, informative::double as informative,
        columns('_auc$|^drop_|^appearance_area$|^area_to_keep_prediction$|^regions_per_kept_frame$')::double
    from evaluated join drops using (clip_id, settings_hash)
)
unpivot measures on columns(* exclude (method, seed, method_order, clip_id)) into name measure value score
