"""EPIC-KITCHENS VISOR (Darkhalil et al., 2022): outlines of the hands, and of the things that take part in an action.

Only its interpolations are read, since the sparse annotations have about two frames of an action. Its frames are
numbered from 1, at 60 a second, or at 50 in the videos whose number has three digits.
"""

import json
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.datasets.video.resizing import mask_as_input
from wherewhen_audit.errors import ClipError
from wherewhen_audit.schemas.model_card import Sampling
from wherewhen_audit.schemas.segments import Segments
from wherewhen_audit.storage import files

_SUFFIX = "_interpolations.json"
_SIZE_PIXELS = (854, 480)
_HANDS = ("left hand", "right hand")
_REACH_PIXELS = 6

Entity = tuple[bool, list[np.ndarray]]  # whether it is a hand, and its polygons


def visor_files(folder: str, dataset: ClipSet) -> dict[str, str]:
    """By video, from the folder and those directly in it, such as `train` and `val`."""
    top = files.absolute(folder)
    inside = files.list_folder(top) if files.is_folder(top) else {}
    folders = [top, *(f"{top}/{name}" for name in sorted(inside) if files.is_folder(f"{top}/{name}"))] if inside else []
    found = {name.removesuffix(_SUFFIX): f"{one}/{name}" for one in folders for name in files.list_folder(one)}
    videos = {clip.metadata.get("video_id", clip.source_group) for clip in dataset.clips}
    return {video: found[video] for video in sorted(videos & set(found)) if found[video].endswith(_SUFFIX)}


def visor_segments(file: str, times_seconds: Sequence[float], sampling: Sampling) -> Segments | None:
    """None unless each frame has outlines of a hand or a thing, at most one frame away."""
    frames, rate = _frames(file), 50 if len(files.name_of(file).split("_")[1]) == 3 else 60
    actors, objects = [], []
    for number in (round(seconds * rate) + 1 for seconds in times_seconds):
        if (entities := frames.get(number) or frames.get(number + 1) or frames.get(number - 1)) is None:
            return None
        hands = _drawn([polygon for is_hand, polygons in entities if is_hand for polygon in polygons])
        reach = _drawn([polygon for is_hand, polygons in entities if is_hand for polygon in polygons], _REACH_PIXELS)
        things = (_drawn(polygons) for is_hand, polygons in entities if not is_hand)
        touched = np.any([np.zeros_like(hands), *(thing for thing in things if (thing & reach).any())], 0)
        actors.append(mask_as_input(Image.fromarray(hands), sampling))
        objects.append(mask_as_input(Image.fromarray(touched & ~hands), sampling))
    return Segments(np.stack(actors), np.stack(objects)) if np.any(actors) else None


@lru_cache(maxsize=1)
def _frames(file: str) -> dict[int, list[Entity]]:
    def entity(one: dict) -> Entity:
        is_hand = one["name"] in _HANDS or bool(one.get("on_which_hand"))  # a glove that is worn
        return is_hand, [
            np.array(polygon, np.float32).reshape(-1, 2) for polygon in one["segments"] if len(polygon) > 2
        ]

    try:
        with files.open_file(file) as opened:
            frames = json.load(opened)["video_annotations"]
        return {
            int(files.stem_of(frame["image"]["name"]).rpartition("_")[2]): list(map(entity, frame["annotations"]))
            for frame in frames
        }
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ClipError(f"{file} is not one of VISOR's annotation files ({error!r}). Download it again.") from None


def _drawn(polygons: list[np.ndarray], margin_pixels: int = 0) -> np.ndarray:
    picture = Image.new("1", _SIZE_PIXELS)
    pen = ImageDraw.Draw(picture)
    for points in (polygon.flatten().tolist() for polygon in polygons):
        pen.polygon(points, fill=1)
        pen.line([*points, *points[:2]], fill=1, width=2 * margin_pixels)
    return np.asarray(picture)
