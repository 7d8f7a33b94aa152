-- Accuracy on intact clips.
select head, clips, classes, accuracy, mean_class_accuracy
from head_accuracy
order by head = 'noun', head
