-- One row per explained clip, with every stored column: the curves and the appearance mask's levels too.
select latest_explain.*, appearance_levels from mask_levels join latest_explain using (clip_id)
