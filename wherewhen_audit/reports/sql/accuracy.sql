-- Accuracy on intact clips.
select head, clips, classes, round(accuracy, 4) as accuracy, round(mean_class_accuracy, 4) as mean_class_accuracy
from head_accuracy
order by head = 'noun', head
