-- What each class rests on, what it does not, and whether it needs motion.
from class_findings
