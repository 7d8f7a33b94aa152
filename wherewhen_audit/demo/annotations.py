"""What an annotator would record of a planted clip. It does not say where the cues are."""

from wherewhen_audit.demo.scenes import Scenes
from wherewhen_audit.demo.world import KITCHENS, NOUNS, World


def annotate(world: World, scenes: Scenes) -> list[dict[str, str]]:
    """A manifest row for each clip, without its path. A source group is one recording in one kitchen."""
    return [
        {
            "clip_id": f"{world[verb].name}-{number:03}",
            "verb": world[verb].name,
            "noun": NOUNS[noun],
            "group": f"{KITCHENS[kitchen]}-{recording}",
            "kitchen": KITCHENS[kitchen],
        }
        for number, (verb, noun, kitchen, recording) in enumerate(
            zip(scenes.verb, scenes.noun, scenes.kitchen, scenes.recording, strict=True)
        )
    ]
