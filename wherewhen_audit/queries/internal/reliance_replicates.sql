-- Appearance reliance, with no block left out (-1) and with each one.
with wide as (
    select head, class_index, left_out,
        max(separability) filter (probe = 'intact') as intact,
        max(separability) filter (probe in ('still', 'blurred_still')) as still,
        min(separability) filter (probe in ('reversed', 'shuffled')) as reordered
    from probe_replicates group by all
)
select head, class_index, left_out, intact as separability, least(still, reordered) / greatest(intact, 0.01) as reliance
from wide
