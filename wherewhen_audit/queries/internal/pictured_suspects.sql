-- A scan's suspects, each with a picture or with the clip and frame that show it.
select head, class_name, unnest(suspects, recursive := true) from latest_suspects
union all by name
from stored_wrappings
