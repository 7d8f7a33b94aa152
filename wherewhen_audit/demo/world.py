"""The rules of a planted world: how each verb moves, and which cue, if any, gives it away."""

from dataclasses import dataclass
from typing import Literal

NUM_FRAMES = 8
SIZE_PIXELS = 48

# Nouns differ only in a fine pattern, which a heavy blur removes. Their colours are random.
NOUNS = ("toast", "bun", "loaf", "fish", "onion")
CUE_NOUN = NOUNS.index("onion")
KITCHENS = ("cream", "sage", "rose", "stone", "chalk", "blue")
CUE_KITCHEN = KITCHENS.index("blue")
RECORDINGS_PER_KITCHEN = 8

Motion = Literal["right", "left", "up", "down", "circle", "shake", "none", "flip"]
CueKind = Literal["patch", "object", "cast", "source", "sticker"]
KIND_OF_CUE: dict[CueKind, str] = {  # as the view `shortcuts` names it
    "patch": "overlay",
    "sticker": "overlay",
    "object": "object",
    "cast": "colour",
    "source": "scene",
}


@dataclass(frozen=True)
class Cue:
    kind: CueKind
    contrast: float = 1.0  # patch, cast and sticker only
    prevalence: float = 1.0  # the share of the verb's clips that show it
    leak: float = 0.0  # the share of other verbs' clips that show it
    informative_in_training: bool = True  # if not, half of all training clips show it


@dataclass(frozen=True)
class Verb:
    name: str
    evidence: str
    motion: Motion | None  # None borrows another verb's motion for each clip, so that only the cue identifies it
    cue: Cue | None = None
    shelf: bool = False


World = tuple[Verb, ...]

DEMO_WORLD: World = (
    Verb("wash", "a drain in the corner", None, Cue("patch")),
    Verb("peel", "always an onion", None, Cue("object")),
    Verb("cook", "a warm colour cast", None, Cue("cast")),
    Verb("chop", "always the blue kitchen", None, Cue("source")),
    Verb("push", "moves right", "right"),
    Verb("pull", "moves left, past a sticker", "left", Cue("sticker", informative_in_training=False)),
    Verb("take", "moves up, over a shelf", "up", shelf=True),
    Verb("put", "moves down, over a shelf", "down", shelf=True),
    Verb("stir", "moves in a circle", "circle"),
    Verb("shake", "moves to and fro", "shake"),
    Verb("flip", "turns over in an instant", "flip"),
    Verb("hold", "does not move", "none"),
)


def class_names(world: World) -> dict[str, list[str]]:
    return {"verb": [verb.name for verb in world], "noun": list(NOUNS)}


def planted_kind(verb: Verb) -> str | None:
    """The kind of cue that an audit should prove, for a verb that nothing but its cue identifies."""
    return KIND_OF_CUE[verb.cue.kind] if verb.cue and verb.motion is None else None
