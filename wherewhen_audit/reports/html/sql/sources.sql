-- The sources that are most over-represented in each class.
with shares as (
    select *, sum(clips) over (partition by head, metadata_column, value)
        / sum(clips) over (partition by head, metadata_column) as share_of_all
    from reliance_by_metadata
),
leaders as (
    select *, share_of_class - share_of_all as excess from shares
    where clips >= 2 and excess >= 0.1
    qualify row_number() over (partition by head, class_name, metadata_column order by excess desc, value) <= 3
)
select head, class_name, metadata_column, value, clips,
    share_of_class, share_of_all, accuracy, reliance
from leaders
qualify row_number() over (partition by head, class_name order by excess desc, metadata_column, value) <= 5
order by head, class_name, excess desc, metadata_column, value
