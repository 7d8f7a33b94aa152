"""The benchmark's worlds: the demo's verbs, with cue strengths and class sizes that vary with the seed."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from testbed.planted_training import predict, train
from wherewhen_audit.demo.network import PlantedNet
from wherewhen_audit.demo.render import render
from wherewhen_audit.demo.scenes import Scenes, draw_scenes
from wherewhen_audit.demo.world import CUE_KITCHEN, CUE_NOUN, DEMO_WORLD, KIND_OF_CUE, Cue, CueKind, World, class_names
from wherewhen_audit.storage.atomic import replacing, write_whole

STRENGTHS = {  # contrast, prevalence, leak
    "strong": (1.0, 1.0, 0.0),
    "medium": (0.65, 0.92, 0.002),
    "weak": (0.4, 0.85, 0.005),
}
CLASS_SIZES = (0.4, 1.0, 1.0, 2.5)  # relative, in training and in the audit alike
TRAINING_CLIPS_PER_VERB = 150
AUDITED_CLIPS_PER_VERB = 35
TRAINING_STEPS = 420

# In half of the worlds the checked patch and the red sticker trade roles: one is the shortcut, the other is ignored.
_OTHER_PATCH: dict[CueKind, CueKind] = {"patch": "sticker", "sticker": "patch"}
_CONTESTED_CUES: tuple[CueKind, ...] = ("patch", "object", "cast", "source")


@dataclass(frozen=True)
class Case:
    """One world, and the clips of it that are audited."""

    seed: int
    world: World
    strengths: list[str]  # by verb; empty without a planted shortcut
    class_sizes: np.ndarray

    @property
    def name(self) -> str:
        """Changes with the world's rules and the sizes of training and audit, but not with their wording."""
        rules = [replace(verb, evidence="") for verb in self.world]
        sizes = (self.class_sizes.tolist(), TRAINING_CLIPS_PER_VERB, AUDITED_CLIPS_PER_VERB, TRAINING_STEPS)
        recipe = repr((rules, sizes))
        return f"seed-{self.seed}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"

    def scenes(self, *, training: bool = False) -> Scenes:
        counts = self.class_sizes * (TRAINING_CLIPS_PER_VERB if training else AUDITED_CLIPS_PER_VERB)
        return draw_scenes(self.world, counts.round().astype(int).tolist(), self.seed, training=training)


def draw_case(seed: int) -> Case:
    """Four verbs that only a cue identifies, and eight that a motion identifies."""
    verbs, strengths = [], []
    for index, verb in enumerate(DEMO_WORLD):
        if verb.cue and seed % 4 >= 2 and verb.cue.kind in _OTHER_PATCH:
            verb = replace(verb, cue=replace(verb.cue, kind=_OTHER_PATCH[verb.cue.kind]))
        strength = list(STRENGTHS)[(seed + index) % len(STRENGTHS)] if verb.motion is None else ""
        if verb.cue and strength:
            verb = replace(verb, cue=Cue(verb.cue.kind, *STRENGTHS[strength]))
        elif verb.cue and seed % 2:
            # The second way to be ignored: the cue marks the verb in training too, but the motion is far plainer.
            verb = replace(verb, cue=Cue(verb.cue.kind, contrast=0.1))
        verbs.append(verb)
        strengths.append(strength)
    return Case(seed, tuple(verbs), strengths, _class_sizes(seed, len(verbs)))


def draw_contested_case(seed: int) -> Case:
    """Eight verbs that a motion identifies. Four have a cue as well, and the model is free to use either."""
    rng = np.random.default_rng(seed)
    verbs = [replace(verb, cue=None) for verb in DEMO_WORLD if verb.motion]
    strengths = [""] * len(verbs)
    for kind, index in zip(_CONTESTED_CUES, rng.permutation(len(verbs)), strict=False):
        strengths[index] = list(STRENGTHS)[rng.integers(len(STRENGTHS))]
        verbs[index] = replace(verbs[index], cue=Cue(kind, *STRENGTHS[strengths[index]]))
    return Case(seed, tuple(verbs), strengths, _class_sizes(seed, len(verbs)))


def trained_network(case: Case, cache: Path) -> PlantedNet:
    path = cache / f"{case.name}.pt"
    if not path.exists():
        scenes = case.scenes(training=True)
        weights = train(case.world, scenes, render(scenes), steps=TRAINING_STEPS, seed=case.seed).state_dict()
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save(weights, file)
    network = PlantedNet(class_names(case.world))
    network.load_state_dict(torch.load(path, weights_only=True))
    return network.eval()


def swap_cues(world: World, scenes: Scenes) -> Scenes:
    """The same clips, each with what other verbs show in place of its verb's cue.

    A verb with no planted cue gets another noun and kitchen, so that its independence of them is measured too.
    """
    kind = np.array([rule.cue.kind if rule.cue else "none" for rule in world])[scenes.verb]
    step = 1 + scenes.noise_seed
    other_noun = (scenes.noun + 1 + step % (CUE_NOUN - 1)) % CUE_NOUN
    other_kitchen = (scenes.kitchen + 1 + step % (CUE_KITCHEN - 1)) % CUE_KITCHEN
    return replace(
        scenes,
        noun=np.where(np.isin(kind, ["object", "none"]), other_noun, scenes.noun),
        kitchen=np.where(np.isin(kind, ["source", "none"]), other_kitchen, scenes.kitchen),
        patch=scenes.patch * (kind != "patch"),
        cast=scenes.cast * (kind != "cast"),
        sticker=scenes.sticker * (kind != "sticker"),
    )


def truth(case: Case, network: PlantedNet, cache: Path) -> pd.DataFrame:
    """By verb. A shortcut is true if swapping the cue moves at least half of the verb's predictions."""
    path = cache / f"{case.name}.parquet"
    if not path.exists():
        scenes = case.scenes()
        edits = (scenes, swap_cues(case.world, scenes), replace(scenes, shelf=np.zeros_like(scenes.shelf)))
        intact, swapped, without_shelf = (predict(network, render(one)) for one in edits)
        rows = [
            {
                "seed": case.seed,
                "class_name": verb.name,
                "cue": verb.cue.kind if verb.cue else "none",
                "strength": case.strengths[index],
                "moved_by_swap": (swapped != intact)[scenes.verb == index].mean(),
                "moved_without_shelf": (without_shelf != intact)[scenes.verb == index].mean(),
            }
            for index, verb in enumerate(case.world)
        ]
        write_whole(path, pd.DataFrame(rows).to_parquet())
    table = pd.read_parquet(path)
    return table.assign(true_shortcut=table.moved_by_swap >= 0.5, true_kind=table.cue.map(KIND_OF_CUE))


def _class_sizes(seed: int, verbs: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(np.resize(CLASS_SIZES, verbs))
