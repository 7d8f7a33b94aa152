-- One row per wrong clip and proven cue whose edit puts the answer right, where the control edit does not.
--
-- `edit` is `removed` for a cue of the predicted class, which misled the model, and `added` for one of the clip's own
-- class, which the model missed. Multi-label heads have no rows.
select clip_id, head, label, predicted, cue_id, if(is_added, 'added', 'removed') as edit, control_answer
from tried_errors where is_explained
order by cue_id, clip_id
