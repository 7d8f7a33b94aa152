-- Each class's reliance and intact separability, with their jackknife standard errors.
with spread as (
    select head, class_index, count(*) - 1 as degrees,
        jackknife_error(var_samp(reliance), count(*)) as reliance_spread,
        jackknife_error(var_samp(intact_separability), count(*)) as separability_error
    from reliance_replicates where left_out >= 0 group by head, class_index
)
select head, class_index, reliance, floored_error(reliance_spread, source_groups) as standard_error, degrees,
    intact_separability, separability_error, pooled_share
from reliance_replicates join spread using (head, class_index) join class_sizes using (head, class_index)
where left_out = -1
