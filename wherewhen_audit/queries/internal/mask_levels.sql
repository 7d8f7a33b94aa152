-- Each explained clip's appearance mask, as it is stored.
select mask_index.*, appearance_levels
from stored_appearance_levels join mask_index on stored_appearance_levels.rowid = levels_row
