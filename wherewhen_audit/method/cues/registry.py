"""Every cue that is looked for."""

from wherewhen_audit.method.cues import camera, colour, overlay, patches, quality, timing, transplants
from wherewhen_audit.method.cues.cue import Proposer

FROM_PIXELS: dict[str, Proposer] = {  # from the most particular to the most general
    "overlay": overlay.propose_overlay,
    "repeats": timing.propose_repeats,
    "cut": timing.propose_cut,
    "pan": camera.propose_pan,
    "shake": camera.propose_shake,
    "noise": quality.propose_noise,
    "sharpness": quality.propose_sharpness,
    "colour": colour.propose_colour,
    "scene": transplants.propose_scene,
    "actor": transplants.propose_actor,
}
FROM_MASKS: dict[str, Proposer] = {"region": patches.propose_region, "object": patches.propose_object}
