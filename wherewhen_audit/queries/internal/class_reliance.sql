-- Each class's reliance and intact separability, with their jackknife standard errors.
with spread as (
    select head, class_index, count(*) - 1 as blocks,
        max(reliance) filter (left_out = -1) as estimate,
        max(separability) filter (left_out = -1) as intact_separability,
        jackknife_error(var_samp(reliance) filter (left_out >= 0), blocks) as spread_error,
        jackknife_error(var_samp(separability) filter (left_out >= 0), blocks) as separability_error
    from reliance_replicates group by head, class_index
)
select head, class_index, estimate as reliance, intact_separability, separability_error,
    if(blocks >= 2, greatest(spread_error, 0.5 / source_groups), null) as standard_error, blocks - 1 as degrees
from spread join class_sizes using (head, class_index)
