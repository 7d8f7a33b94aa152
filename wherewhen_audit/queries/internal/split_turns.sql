-- A scan's splits, in the order in which a model meets them.
select split, row_number() over (order by list_position(['tra', 'val', 'dev'], split[:3]), split) as turn
from (select distinct metadata['split'] as split from stored_plan) where split <> ''
