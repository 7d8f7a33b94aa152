-- Confirmation by editing the masked region.
select head, class_name, confirmation, clips, source_groups,
    round(columns('(erase|paste)_(effect|low|high)'), 4), erase_confirms, paste_confirms
from class_confirmations
where clips > 0
order by head, class_name
