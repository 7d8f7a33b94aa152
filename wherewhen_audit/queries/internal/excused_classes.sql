-- The classes that are excused as a whole.
select distinct head, class_name from excuses where kind is null
