-- Confirmation by editing the masked region.
select head, class_name, confirmation, clips, source_groups,
    erase_effect, erase_low, erase_high, erase_confirms, paste_effect, paste_low, paste_high, paste_confirms
from class_confirmations
where clips > 0
order by head, class_name
