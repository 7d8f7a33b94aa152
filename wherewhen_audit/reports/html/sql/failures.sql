-- Failures by stage and kind, other than absent clips.
from failures where (stage, error_kind) <> ('screen', 'absent')
