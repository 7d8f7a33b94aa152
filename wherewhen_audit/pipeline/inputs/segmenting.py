"""One clip's segments: the user's own if there are any, or else a network's, or else by motion."""

from wherewhen_audit.cues.motion_parts import parted_by_motion
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.models.segmenters.segmenter import Segmenter
from wherewhen_audit.schemas.segments import FoundBy, ObjectOnly, Segments
from wherewhen_audit.schemas.tables import Row

_MOST_AREA = 0.8  # of the frame, for a scene to be left


def segmented(shot: Shot, given: Segments | None, segmenter: Segmenter | None) -> Row:
    """The columns of the step `segment`."""
    found_by: FoundBy = "given" if given else "network" if segmenter else "motion"
    found = given or _sought(shot, segmenter)
    if isinstance(found, ObjectOnly) and (seen := _sought(shot, segmenter)):
        found = Segments((seen.actor > 0) & (found.object == 0), found.object)
    if not found or not (found.actor.any() or found.object.any()):
        return {"found_by": found_by, "parts": [], "masks": None}
    actor_area, object_area = float(found.actor.mean()), float(found.object.mean())
    has_scene = actor_area + object_area <= _MOST_AREA and not isinstance(found, ObjectOnly)
    has = {"scene": has_scene, "actor": actor_area > 0, "object": object_area > 0}
    row = {"found_by": found_by, "parts": [part for part in has if has[part]], "masks": found.as_bytes()}
    return row | {"actor_area": actor_area, "object_area": object_area}


def _sought(shot: Shot, segmenter: Segmenter | None) -> Segments | None:
    if segmenter:
        return segmenter(shot.video)
    parts = parted_by_motion(shot)
    return Segments(parts.actor.numpy(), parts.object.numpy()) if parts else None
