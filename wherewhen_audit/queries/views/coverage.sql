-- One row: how many clips each step has finished. `screened` includes the clips that were also explained,
-- and `failed` those that are absent.
select count(*) as planned,
    (select count(*) from latest_screen where error is null) as screened,
    (select count(*) from latest_explain where error is null) as explained,
    (select count(*) from latest_confirm where error is null) as edited,
    count(*) filter (status = 'failed') as failed,
    count(*) filter (status = 'pending') as pending,
    count(*) filter (cardinality(labels) > 0) as labelled,
    count(*) filter (not present) as absent
from clips
