-- Likely cause of each suspected shortcut.
select head, class_name, cause, figure, sentence, basis from class_causes order by head, class_name
