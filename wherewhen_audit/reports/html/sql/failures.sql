-- Failures by stage and kind.
from failures
