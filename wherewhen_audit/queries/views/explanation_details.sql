-- One row per explained clip, with every stored column: the curves and the appearance mask's levels too.
--
-- A row that a killed command wrote twice is read once.
select latest_explain.*, appearance_levels
from stored_appearance_levels join latest_explain using (clip_id, settings_hash, attempt)
where error is null and stored_appearance_levels.rowid in (
    select min(rowid) from stored_appearance_levels where appearance_levels is not null
    group by clip_id, settings_hash, attempt
)
