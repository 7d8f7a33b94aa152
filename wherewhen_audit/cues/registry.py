"""Every kind of cue, by its name in saved files."""

from wherewhen_audit.cues.cue import Cue
from wherewhen_audit.default_device import cpu_by_default
from wherewhen_audit.discovery import declared_in

with cpu_by_default():  # for the constants of their files
    KINDS: dict[str, type[Cue]] = {one.kind.saved_as: one for one in declared_in("wherewhen_audit.cues.kinds", Cue)}
