-- What is proven, ruled out and undecided.
select head, class_name, kind, outcome, effect_high, clips, source_groups, why
from cue_outcomes
order by head, class_name, list_position(['proven', 'undecided', 'ruled_out', 'not_seen', 'allowed'], outcome), kind
